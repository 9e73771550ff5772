package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// harness runs a probe, and sends the server what that adds to out.
const harness = `<link rel="icon" href="data:,"><body><script>
const out = document.createElement("pre");
const loaded = frame => new Promise(resolve => frame.onload = () => resolve(frame));
const open = (address, width) => loaded(document.body.appendChild(Object.assign(document.createElement("iframe"), {width, src: address})));
(async () => { %s })().catch(error => out.append(error)).then(() => fetch("/found", {method: "POST", body: out.textContent}));
</script>`

// linksProbe opens a report at two widths, and follows every link of it and of each page that it leads to.
const linksProbe = `
const isDrawn = image => {
  if (!image.naturalWidth || image.width < 250) return false;
  const pen = new OffscreenCanvas(120, 90).getContext("2d");
  pen.drawImage(image, 0, 0, 120, 90);
  const p = pen.getImageData(0, 0, 120, 90).data;
  return p.some((v, i) => i % 4 == 0 && Math.abs(v - p[i + 2]) > 30); // some colour, beyond the axes
};
async function leadsSomewhere(link, page, pages) {
  if (link.getAttribute("href").startsWith("#")) return page.getElementById(link.hash.slice(1));
  if (link.download) { // the file within the page must be the one in the folder
    const beside = new URL((/^(scenario|summary)\./.test(link.download) ? "" : "figures/") + link.download, page.URL);
    const [inside, outside] = await Promise.all([link.href, beside].map(async address => (await fetch(address)).text()));
    return link.protocol == "data:" && inside == outside;
  }
  if (link.origin != location.origin) return false;
  pages.add(link.href);
  return (await fetch(link.href)).ok;
}
{
  for (const width of [1200, 320]) {
    const frame = await open("report.html", width), page = frame.contentDocument;
    page.querySelectorAll("details").forEach(fold => fold.open = true);
    const cut = [page.documentElement, ...page.querySelectorAll("table")].filter(e => e.scrollWidth > e.clientWidth + 1);
    out.append(width + ": drawn " + [...page.images].filter(isDrawn).length + ", cut off " + cut.length +
      ", fetched " + frame.contentWindow.performance.getEntriesByType("resource").length +
      ", active " + page.querySelectorAll("script, b, iframe, [onerror]").length + ", title " + page.querySelector("h1").textContent + "\n");
  }
  const pages = new Set([new URL("report.html", location).href]), broken = [];
  let links = 0;
  for (const address of pages) {
    const page = (await open(address, 800)).contentDocument;
    for (const link of page.links) {
      links++;
      if (!await leadsSomewhere(link, page, pages)) broken.push(link.outerHTML.slice(0, 80));
    }
  }
  out.append("pages " + pages.size + ", broken [" + broken + "], enough links " + (links > 30) + "\n");
}`

func (s shell) chromium() []string {
	need(s.T, "Chromium", "command -v chromium")
	command := strings.Fields("chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking " +
		"--disable-component-update --disable-sync --remote-debugging-port=0") // without a port, it would not stay open
	if os.Geteuid() == 0 {
		command = append(command, "--no-sandbox")
	}
	return append(command, "--user-data-dir="+s.TempDir())
}

func (s shell) firefox() []string {
	need(s.T, "Firefox", "command -v firefox")
	s.want(0, "mkdir -p firefox")
	s.write("firefox/user.js", `user_pref("network.dns.disabled", true);`)
	return []string{"firefox", "--headless", "--no-remote", "--profile", s.path("firefox")}
}

// browse serves a folder on loopback, and returns what a probe finds there.
func (s shell) browse(browser []string, dir, probe string) string {
	s.write(dir+"/index.html", fmt.Sprintf(harness, probe))
	found, routes := make(chan []byte, 1), http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(s.path(dir))))
	routes.HandleFunc("/found", func(_ http.ResponseWriter, r *http.Request) { found <- must(io.ReadAll(r.Body)) })
	server := httptest.NewServer(routes)
	defer server.Close()

	command := exec.Command(browser[0], append(browser[1:], server.URL)...)
	command.Env, command.SysProcAttr = append(os.Environ(), "HOME="+s.path(".")), &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		s.Fatal(err)
	}
	defer command.Wait()
	defer syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	select {
	case text := <-found:
		return string(text)
	case <-time.After(3 * time.Minute):
		return browser[0] + " did not answer"
	}
}

func (s shell) wantBrowsable(browser []string, dir, title string, pages int) {
	s.Helper()
	found := s.browse(browser, dir, linksProbe)
	figures := len(strings.Fields(s.want(0, "ls "+dir+"/figures/*.svg")))
	for _, want := range []string{
		fmt.Sprintf("1200: drawn %d, cut off 0, fetched 0, active 0, title %s\n", figures, title),
		fmt.Sprintf("320: drawn %d, cut off 0, fetched 0, active 0, title %s\n", figures, title),
		fmt.Sprintf("pages %d, broken [], enough links true", pages),
	} {
		if !strings.Contains(found, want) {
			s.Errorf("want %s\n%.1500s", want, found)
		}
	}
	if outside := regexp.MustCompile(`src="[^d]|href="(http|//)|url\(|@import`).FindString(s.read(dir + "/report.html")); outside != "" {
		s.Errorf("the report refers to %q", outside)
	}
}

func TestTheReportInABrowser(t *testing.T) {
	costly(t)
	s := newShell(t)
	const title = "<script>alert(1)</script> <b>x</b> [a](b) ![c](d) *e* `f` &amp; | $g$ www.example.org ##"
	s.write("title", title)
	s.want(0, `qsim run mdp --out run --set "title=$(cat title)" --set 'problem.mdp.states=["<img src=x onerror=1>", "=1+1 ]]>"]' --set sampler.psgld.steps=3000`)
	s.wantBrowsable(s.chromium(), "run", title, 1)
	s.wantBrowsable(s.firefox(), "run", title, 1)
}

func TestALivePageKeepsItsPlaceAndNoticesThatQsimDied(t *testing.T) {
	costly(t)
	s := newShell(t)
	const age = "touch -t 202001010000 run/report.html; "
	s.want(0, "qsim fit "+checkout()+"/scenarios/data/training-log.csv --follow --out run > /dev/null 2>&1 & "+
		"until [ -f run/result.json ]; do sleep 0.1; done; "+age+
		`until [ -n "$(find run/report.html -mmin -1)" ]; do sleep 0.1; done; kill -9 $!; cp run/report.html run/dead.html; `+
		"touch -t 202001010000 run/dead.html; touch -t 206801010000 run/report.html")
	found := s.browse(s.chromium(), "run", `
const frame = await open("report.html#part-1", 800), fold = () => frame.contentDocument.querySelector("details");
fold().open = true;
await loaded(frame);
out.append("open after a refresh: " + fold().open + "\n");
for (const one of [frame, await open("dead.html", 800)]) out.append(one.contentDocument.getElementById("live").parentNode.textContent + "\n");`)
	want := regexp.MustCompile(`refresh: true\n.* at \d\d:\d\d.* still following.*\n.* not been heard from since .*2020`)
	if !want.MatchString(found) {
		t.Error(found)
	}
}

func TestInANotebookAPagesLinksStayInsideIt(t *testing.T) {
	costly(t)
	need(t, "Python with NumPy", "python3 -c 'import numpy'")
	s := newShell(t)
	s.want(0, "qsim run gridworld --out run --set learner.steps=50; PYTHONPATH="+checkout()+"/plugins/python python3 -B -c "+
		`'import pathlib, qsim; print(qsim.results.show_page(pathlib.Path("run")))' > run/notebook.html`)
	for _, browser := range [][]string{s.chromium(), s.firefox()} {
		found := s.browse(browser, "run", `
const inner = (await open("notebook.html", 800)).contentDocument.querySelector("iframe");
inner.contentDocument.querySelector("a.term").click();
await new Promise(resolve => setTimeout(resolve, 500));
const target = inner.contentDocument.querySelector(":target");
out.append(target.tagName + " is shown: " + target.checkVisibility());`)
		if found != "DT is shown: true" {
			t.Error(browser[0], found)
		}
	}
}

func TestASweepInABrowser(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.write("s.toml", "[problem]\nJ = 'x^2'\n[sampler.sgld]\nchains = 256\n")
	s.want(1, "qsim sweep s.toml --out grid --vary sampler.sgld.steps=0,2,300 --vary problem.beta=1,2", "2 failed", "2 drew warnings")
	s.wantExplained("grid", "sgld")
	s.want(0, "cat grid/cells/5/report.md", "[a sweep](../../report.md)", "qsim run s.toml --set sampler.sgld.steps=300 --set problem.beta=2 --set seed=1")
	s.wantBrowsable(s.chromium(), "grid", "s", 5)
}

func TestASweepNamesABestSettingOnlyIfItStandsOut(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.write("s.toml", "[problem]\nJ = 'x^2'\n[sampler.sgld]\nchains = 256\nstep_size = 0.02\nstart = { mean = 3 }\n")
	s.want(0, "qsim sweep s.toml --out same --seeds 3 --vary sampler.sgld.steps=1000,1500,2000", "differ by no more than their noise")
	s.want(0, "qsim sweep s.toml --out apart --seeds 3 --vary sampler.sgld.steps=10,20,2000", "W2 falls as sampler.sgld.steps grows. It is least at sampler.sgld.steps = 2000.")
}

func TestAReportGivesTheCommandThatMakesItAgain(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.want(0, `qsim run gridworld --out first --seed 3 --set learner.steps=50 --set "title=it's a grid"`)
	s.want(0, `eval "$(grep '^qsim run' first/report.md) --out again"; diff -r first/figures again/figures; cmp first/report.html again/report.html`)
	s.want(0, "grep -q 'a folder `inputs` beside it' first/report.md; mkdir saved; cp -R first/scenario.toml first/inputs saved; cd saved; qsim run scenario.toml")
	s.want(0, "cat first/figures/advantages.csv first/figures/policy.csv", "state,action,advantage,se,best,true,", "state,x,y,best\na1,1,1,")
	s.want(2, "qsim check gridworld --set problem.mdp.positions.a1=[3,3]", `"a1" and "c3" in one place`)
}
