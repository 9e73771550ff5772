package main

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// The probe opens a report at two widths, and writes what it finds into its own page.
const probe = `<pre id="out"></pre><script>
for (const width of [1200, 360]) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.width = width;
  frame.onload = () => {
    const page = frame.contentDocument, root = page.documentElement;
    const drawn = [...page.images].filter(image => {
      const pen = new OffscreenCanvas(120, 90).getContext("2d");
      if (!image.naturalWidth || image.width < 250) return false;
      pen.drawImage(image, 0, 0, 120, 90);
      const p = pen.getImageData(0, 0, 120, 90).data;
      return p.some((v, i) => i % 4 == 0 && Math.abs(v - p[i + 2]) > 30); // some colour, beyond the axes
    });
    const fetched = frame.contentWindow.performance.getEntriesByType("resource").length;
    out.append(width + ": drawn " + drawn.length + ", overflow " + (root.scrollWidth - root.clientWidth) + ", fetched " + fetched +
      ", active " + page.querySelectorAll("script, a, b, iframe, [onerror]").length + ", title " + page.querySelector("h1").textContent + "\n");
  };
  frame.src = "report.html";
}
</script>`

func TestTheReportInABrowser(t *testing.T) {
	s := newShell(t)
	const title = "<script>alert(1)</script> <b>x</b> [a](b) ![c](d) *e* `f` &amp; | $g$ www.example.org ##"
	s.write("title", title)
	s.want(0, `qsim run mdp --out run --set "title=$(cat title)" --set 'problem.mdp.states=["<img src=x onerror=1>", "=1+1 ]]>"]' --set sampler.psgld.steps=3000`)
	need(t, "Chromium", "command -v chromium")
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, `<link rel="icon" href="data:,">`+probe)
		case "/report.html":
			fmt.Fprint(w, s.read("run/report.html"))
		default:
			requests.Add(1)
		}
	}))
	defer server.Close()
	flags := "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile"
	if os.Geteuid() == 0 {
		flags += " --no-sandbox"
	}
	found := html.UnescapeString(s.want(0, "chromium "+flags+" --dump-dom "+server.URL))
	figures := len(strings.Fields(s.want(0, "ls run/figures/*.svg")))
	for _, width := range []int{1200, 360} {
		if want := fmt.Sprintf("%d: drawn %d, overflow 0, fetched 0, active 0, title %s\n", width, figures, title); !strings.Contains(found, want) || figures < 10 {
			t.Errorf("want %s\n%.600s", want, found)
		}
	}
	if outside := regexp.MustCompile(`(src|href)="[^d]|url\(|@import`).FindString(s.read("run/report.html")); outside != "" || requests.Load() > 0 {
		t.Errorf("the report refers to %q, and made %d requests", outside, requests.Load())
	}
}
