package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

var (
	block = regexp.MustCompile("(?s)```(toml|sh)\n(.*?)```")
	named = regexp.MustCompile(`^# (\S+)\n`)
	link  = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

// Each page runs in a folder of its own. A toml block names its file in its first line.
func TestTheManualRuns(t *testing.T) {
	for _, page := range append(must(filepath.Glob("../../docs/*.md")), "../../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			s, text := newShell(t), string(must(os.ReadFile(page)))
			for _, target := range link.FindAllStringSubmatch(text, -1) {
				if _, err := os.Stat(filepath.Join(filepath.Dir(page), target[1])); err != nil {
					t.Error(err)
				}
			}
			if filepath.Base(page) != "README.md" {
				costly(t)
			}
			for _, b := range block.FindAllStringSubmatch(text, -1) {
				if b[1] == "sh" {
					s.want(0, b[2])
					continue
				}
				name := named.FindStringSubmatch(b[2])[1]
				s.write(name, b[2])
				s.want(0, "qsim check "+name)
			}
		})
	}
}
