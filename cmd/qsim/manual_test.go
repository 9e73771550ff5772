package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A page's parts are these, and they run in order, in a folder of the page's own:
//
//   - a toml or python block whose first line is "# NAME" is written to that file, and a scenario is checked;
//   - an sh block is run, and so is a hidden command, as in <!-- qsim version -->;
//   - a text block is what the last sh block printed, or the start of that if it ends with "…";
//   - a picture that follows <!-- from PATH --> is a copy of that file.
//
// QSIM_UPDATE=1 rewrites the text blocks and the pictures.
var (
	part  = regexp.MustCompile("(?s)```(toml|python|sh|text)\n(.*?)```|<!-- from (\\S+) -->\n!\\[[^]]*\\]\\((\\S+)\\)|<!-- (qsim [^\n]*) -->")
	named = regexp.MustCompile(`^# (\S+)\n`)
	link  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
)

func TestTheManualRuns(t *testing.T) {
	for _, page := range manual() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			s, text := newShell(t), string(must(os.ReadFile(page)))
			if filepath.Base(page) != "README.md" {
				costly(t)
			}
			for _, module := range regexp.MustCompile(`(?m)^import (torch|gymnasium|numpy)`).FindAllStringSubmatch(text, -1) {
				need(t, "Python with "+module[1], "python3 -c 'import importlib.util as u; assert u.find_spec(\""+module[1]+"\")'")
			}
			s.want(0, "ln -s '"+checkout()+"/scenarios' .")
			printed := ""
			current := part.ReplaceAllStringFunc(text, func(whole string) string {
				found := part.FindStringSubmatch(whole)
				kind, body := found[1], found[2]
				if found[5] != "" {
					kind, body = "sh", found[5]
				}
				switch name := named.FindStringSubmatch(body); {
				case kind == "sh":
					printed = s.want(0, "export PYTHONPATH='"+checkout()+"/plugins/python'\n"+body)
				case kind == "text":
					return "```text\n" + excerpt(printed, body) + "```"
				case kind == "":
					s.wantCurrent(filepath.Join(filepath.Dir(page), found[4]), s.read(found[3]))
				case name != nil:
					if s.write(name[1], body); kind == "toml" {
						s.want(0, "qsim check "+name[1])
					}
				}
				return whole
			})
			s.wantCurrent(page, current)
		})
	}
}

func manual() []string { return append(must(filepath.Glob("../../docs/*.md")), "../../README.md") }

// excerpt cuts an output to the length of one that ends with "…".
func excerpt(printed, shown string) string {
	if !strings.HasSuffix(shown, "…\n") {
		return printed
	}
	lines := strings.SplitAfter(printed, "\n")
	return strings.Join(lines[:min(len(lines), strings.Count(shown, "\n")-1)], "") + "…\n"
}

func (s shell) wantCurrent(path, text string) {
	was, _ := os.ReadFile(path)
	if os.Getenv("QSIM_UPDATE") != "" {
		os.WriteFile(path, []byte(text), 0o644)
	} else if string(was) != text {
		s.write("current", text)
		s.Errorf("%s is out of date; QSIM_UPDATE=1 rewrites it:\n%.2000s", path, s.want(1, "diff '"+must(filepath.Abs(path))+"' current 2>&1"))
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range manual() {
		for _, found := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			path := page
			if found[1] != "" {
				path = filepath.Join(filepath.Dir(page), found[1])
			}
			text, err := os.ReadFile(path)
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(found[2], "-", `\W+`) + `\W*$`)
			if err != nil || found[2] != "" && !heading.Match(text) {
				t.Errorf("%s links to %s", page, found[0])
			}
		}
	}
}
