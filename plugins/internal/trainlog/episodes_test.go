package trainlog

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
)

// spell reads a log of episodes, and spells its moves. An episode that terminated ends in "!", and another in ".".
func spell(t *testing.T, text string) string {
	l, err := ReadEpisodes(&Options{File: []string{filepath.Join(saved(t, "log.csv", text), "log.csv")}}, plugin.Env{})
	if err != nil {
		return err.Error()
	}
	rows, _ := l.ReadRows(context.Background(), 0, 1<<20)
	spelt := ""
	for j := range rows.Run {
		state, action := rows.Names(j)
		if spelt += state + action; rows.Terminated != nil && rows.Terminated[j] {
			spelt += "!"
		} else if j+1 == rows.Len() || rows.Episode[j+1] != rows.Episode[j] {
			spelt += "."
		}
	}
	return spelt
}

// thirty repeats some rows for thirty episodes. In them, # is the episode's number, and ? is x and y in turn.
func thirty(header string, rows ...string) string {
	text := header + "\n"
	for k := range 30 {
		text += strings.NewReplacer("#", fmt.Sprint(k), "?", "xy"[k%2:][:1]).Replace(strings.Join(rows, "\n") + "\n")
	}
	return text
}

func TestEpisodesAsPeopleLogThem(t *testing.T) {
	const plain, marked = "episode,state,action", "episode,state,action,terminated,truncated"
	cut, ended := strings.Repeat("axbx.axby.", 15), strings.Repeat("axbx!axby!", 15)
	for name, c := range map[string][2]string{
		"no action":          {thirty(plain, "#,a,x", "#,b,?", "#,a,"), cut},
		"negative dummy":     {thirty(marked, "#,a,x,0,0", "#,b,?,0,0", "#,c,-1,1,0"), ended},
		"real dummy":         {thirty(plain, "#,a,x", "#,b,?", "#,a,x"), cut},
		"after the end":      {thirty(marked, "#,a,x,0,0", "#,b,?,1,0", "#,c,?,1,0"), ended},
		"real last action":   {thirty(marked, "#,a,?,0,0", "#,b,stop,1,0"), "axbstop!aybstop!"},
		"unmarked last word": {thirty(plain, "#,a,?", "#,b,collect"), "axbcollect.aybcollect."},
		"both ends":          {thirty(marked, "#,a,x,0,0", "#,b,?,1,1", "#,c,,,"), ended},
		"marked throughout":  {thirty(marked, "#,a,x,1,0", "#,b,x,1,0", "#,c,?,1,0"), "axbxcx!axbxcy!"},
		"only truncated":     {thirty(plain+",truncated", "#,a,x,0", "#,b,?,0", "#,c,,1"), cut},
		"envs":               {thirty("env,"+plain, "0,#,a,x", "1,#,c,y", "0,#,b,?", "1,#,d,?"), "axbx.cydx.axby.cydy."},
		"over an update":     {thirty("update,step,"+plain, "#,0,#,a,x", "1#,1,#,b,?"), "axbx.axby."},
		"named arms":         {thirty("action", "left", "far right"), "startleft.startfar right."},
		"no numbers":         {thirty("subject,action", "s#x,?"), "startx.starty."},
		"bandit":             {thirty("action", "1", "2"), "start1.start2."},

		"goes on":     {thirty(marked, "#,a,x,1,0", "#,b,x,0,0", "#,c,?,1,0"), "goes on after a row that says that it ended"},
		"next state":  {thirty(plain+",next_state", "#,a,x,c", "#,b,?,a"), `has the next_state "c" in its move 1, but goes on from "b"`},
		"other names": {thirty("episode,obs,action", "#,a,x", "#,b,?"), "there is no column state"},
		"no env":      {thirty("step,"+plain, "0,#,a,x", "0,#,b,?"), "or env for one agent's parallel copies"},
	} {
		if got := spell(t, c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%s: %.200s", name, got)
		}
	}
}

func TestCopiesCountOnce(t *testing.T) {
	for _, column := range []string{"run", "env"} {
		header := column + ",episode,state,action"
		if got, want := spell(t, thirty(header, "0,#,a,?", "1,#,a,?", "2,#,a,?")), strings.Repeat("ax.ay.", 15); got != want {
			t.Error(column, got)
		}
		// Agents that never change their minds are alike without being copies.
		if got := spell(t, thirty(header, "0,#,a,x", "1,#,a,x")); got != strings.Repeat("ax.", 60) {
			t.Error(column, got)
		}
	}
}
