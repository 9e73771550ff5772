package main

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
)

// probe opens a report at two widths, follows every link of it and of each page that it leads to,
// and writes what it finds into its own page.
const probe = `<link rel="icon" href="data:,"><pre id="out"></pre><script>
const open = (address, width) => new Promise(resolve => {
  const frame = document.body.appendChild(document.createElement("iframe"));
  Object.assign(frame, {width, src: address, onload: () => resolve(frame)});
});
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
(async () => {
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
})();
</script>`

// browse serves a folder on loopback, and returns what the probe finds in its report.
func (s shell) browse(dir string) string {
	need(s.T, "Chromium", "command -v chromium")
	s.write(dir+"/index.html", probe)
	server := httptest.NewServer(http.FileServer(http.Dir(s.path(dir))))
	defer server.Close()
	flags := "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
	if os.Geteuid() == 0 {
		flags += " --no-sandbox"
	}
	dom := s.want(0, "chromium "+flags+" --user-data-dir=profile --virtual-time-budget=60000 --dump-dom "+server.URL)
	found, _, _ := strings.Cut(dom, "<script>")
	return html.UnescapeString(found)
}

func (s shell) wantBrowsable(dir, title string, pages int) {
	s.Helper()
	found := s.browse(dir)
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
	s.wantBrowsable("run", title, 1)
}

func TestASweepInABrowser(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.write("s.toml", "[problem]\nJ = 'x^2'\n[sampler.sgld]\nchains = 256\n")
	s.want(1, "qsim sweep s.toml --out grid --vary sampler.sgld.steps=0,2,300 --vary problem.beta=1,2", "2 failed", "2 drew warnings")
	s.wantExplained("grid", "sgld")
	s.want(0, "cat grid/cells/5/report.md", "[a sweep](../../report.md)", "qsim run s.toml --set sampler.sgld.steps=300 --set problem.beta=2 --set seed=1")
	s.wantBrowsable("grid", "s", 5)
}

func TestASweepNamesABestSettingOnlyIfItStandsOut(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.write("s.toml", "[problem]\nJ = 'x^2'\n[sampler.sgld]\nchains = 256\nstep_size = 0.02\nstart = { mean = 3 }\n")
	s.want(0, "qsim sweep s.toml --out same --seeds 3 --vary sampler.sgld.steps=1000,1500,2000", "differ by no more than their noise")
	s.want(0, "qsim sweep s.toml --out apart --seeds 3 --vary sampler.sgld.steps=10,20,2000", "W2 is least at sampler.sgld.steps = 2000.")
}

func TestAReportGivesTheCommandThatMakesItAgain(t *testing.T) {
	s := newShell(t)
	s.want(0, `qsim run gridworld --out first --seed 3 --set learner.steps=50 --set "title=it's a grid"`)
	s.want(0, `eval "$(grep '^qsim run' first/report.md) --out again"; diff -r first/figures again/figures; cmp first/report.html again/report.html`)
	s.want(0, "cat first/figures/advantages.csv first/figures/policy.csv", "state,action,advantage,se,best,true\na1,up,", "state,x,y,best\na1,1,1,")
	s.want(2, "qsim check gridworld --set problem.mdp.positions.a1=[3,3]", `"a1" and "c3" in one place`)
}
