package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
)

// These tests give qsim input that is easy to misread, and ask for the right value or the true cause.

// printed runs a line whose last word of output is a number, and returns that.
func (s shell) printed(line string, parts ...string) float64 {
	s.Helper()
	words := strings.Fields(s.want(0, line, parts...))
	return must(strconv.ParseFloat(words[len(words)-1], 64))
}

func (s shell) wantNumber(line string, want, margin float64, parts ...string) {
	s.Helper()
	if got := s.printed(line, parts...); !(math.Abs(got-want) <= margin) {
		s.Errorf("%s\ngives %v, want %v", line, got, want)
	}
}

func (s shell) result(dir string) (r result.Result) {
	if err := json.Unmarshal([]byte(s.read(dir+"/result.json")), &r); err != nil {
		s.Fatal(err)
	}
	return r
}

const (
	deliveries = `state,action,next_state,probability,reward,terminated,note
road,wait,road,1,0.5,False,a
road,deliver,depot,1,2,True,b
depot,wait,road,1,0,False,c
depot,deliver,depot,1,2,True,d
`
	delivering = "[problem.mdp]\ntable = 't.csv'\nstart = 'road'\n"
)

func TestAnEpisodeEndsWhereItsTableSays(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", delivering)
	for _, table := range []string{
		deliveries, strings.Replace(deliveries, "terminated", "Done", 1),
		strings.ReplaceAll(deliveries, "deliver,depot", "deliver,home"), // a state that only ends episodes adds no coordinate
	} {
		s.write("t.csv", table)
		s.wantNumber("qsim eval s.toml --at 40,40 | head -1", -2, 1e-9, `["note"] are not used`)
	}
	s.want(0, "qsim run s.toml --out run")
	if m := s.result("run").MDP; !(m.RelativeError < 0.05 && m.Regret == 0 && m.TrueAdvantages[0][0] < m.TrueAdvantages[0][1]) {
		t.Error("waiting is best, but REINFORCE's episodes give", m.Advantages, m.TrueAdvantages)
	}
}

func TestAReleasedRunThatIgnoredItsEndsIsAnalysedAsItWasRun(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", delivering)
	s.write("t.csv", deliveries)
	s.want(0, built(t, format1Commit)+"/qsim run s.toml --out run")
	was := s.result("run").MDP.TrueAdvantages
	s.want(0, "qsim report run", `ignored the table's column "terminated"`)
	if now := s.result("run").MDP.TrueAdvantages; differences(string(must(json.Marshal(was))), string(must(json.Marshal(now)))) != nil {
		t.Error(now, was)
	}
}

func TestNearlyEqualNamesAreNamed(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", delivering)
	for from, to := range map[string]string{"road,deliver": "road,DELIVER", "depot,wait": "de\u00a0pot,wait"} {
		s.write("t.csv", strings.Replace(deliveries, from, to, 1))
		s.want(2, "qsim check s.toml", "nearly the same name")
	}
	s.want(0, "qsim check sgd-converging --set learner.plugin=SGD", `plugin = "sgd"`)
}

func TestW2TakesOnlyCoordinates(t *testing.T) {
	s := newShell(t)
	const points = "0.5,2.0\n-1.25,3.5\n4.0,1e-05\n"
	s.write("plain.csv", points)
	s.write("pandas.csv", "0,1\n"+points)
	s.wantNumber("qsim w2 plain.csv pandas.csv 2>notes", 0, 0)
	s.want(0, "cat notes", "header that pandas writes")
	s.write("whole.csv", "0,1\n2,3\n")
	s.want(0, "qsim w2 whole.csv whole.csv", "taken for data")
	s.write("chains.csv", "chain,draw,a,b\n0,7,0.5,2.0\n0,8,-1.25,3.5\n1,7,4.0,1e-05\n")
	s.wantNumber("qsim w2 chains.csv plain.csv 2>notes", 0, 0)
	s.want(0, "cat notes", `["chain" "draw"] are not used`)
}

func TestW2TakesWeights(t *testing.T) {
	s := newShell(t)
	s.write("a.csv", "x,weight\n0,0.99\n10,0.01\n")
	s.write("b.csv", "x,weight\n0,0.01\n10,0.99\n")
	s.wantNumber("qsim w2 a.csv b.csv --weights weight", math.Sqrt(98), 1e-9)
	s.want(0, "qsim w2 a.csv b.csv", "add --weights weight")
	s.want(2, "qsim w2 a.csv b.csv --weights mass", `"mass"`)
	// Whole weights are the same as repeated rows.
	rng, weighted, repeated := rand.New(rand.NewPCG(1, 2)), [2]string{"x,y,w\n", "x,y,w\n"}, [2]string{}
	for k := range 90 {
		point, weight := fmt.Sprint(rng.NormFloat64(), ",", rng.NormFloat64()), rng.IntN(4)
		weighted[k%3/2] += fmt.Sprint(point, ",", weight, "\n")
		repeated[k%3/2] += strings.Repeat(point+"\n", weight)
	}
	for i, name := range []string{"a", "b"} {
		s.write(name+".csv", weighted[i])
		s.write(name+"s.csv", repeated[i])
	}
	s.wantNumber("qsim w2 a.csv b.csv --weights w", s.printed("qsim w2 as.csv bs.csv"), 1e-9)
}

func TestEveryFormOfANumPyArrayIsRead(t *testing.T) {
	s := newShell(t)
	save := func(version byte, header, data string) {
		length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
		s.write("a.npy", "\x93NUMPY"+string([]byte{version, 0})+string(length[:min(4, 2*version)])+header+data)
	}
	for _, c := range []struct{ kind, data, points string }{
		{"<f2", "\x00\x3c\x00\xc1", "1,-2.5"}, {">f4", "\x3f\x80\x00\x00\xc0\x20\x00\x00", "1,-2.5"},
		{"|i1", "\x01\xfe", "1,-2"}, {">i2", "\x00\x01\xff\xfe", "1,-2"}, {"<u2", "\x01\x00\xfe\xff", "1,65534"}, {"|b1", "\x01\x00", "1,0"},
	} {
		s.write("b.csv", "x0,x1\n"+c.points+"\n")
		save(1, fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (1, 2)}\n", c.kind), c.data)
		s.wantNumber("qsim w2 a.npy b.csv", 0, 0)
		save(3, fmt.Sprintf(`{"shape":(1,2,),"fortran_order":True,"descr":"%s",}`, c.kind), c.data)
		s.wantNumber("qsim w2 a.npy b.csv", 0, 0)
	}
	for data, part := range map[string]string{"\x01": "ends before", "\x01\x02\x03": "1 bytes follow"} {
		save(2, "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2), }", data)
		s.want(2, "qsim w2 a.npy b.csv", part)
	}
}

func TestAParamThatNothingUsesIsNamed(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", "[params]\nhalf = 0.5\nk = 'half'\nspare = 1\n[problem]\nJ = 'k * x^2'\n[sampler.sgld]\nchains = 64\nsteps = 10\n")
	s.want(2, "qsim run s.toml --set params.kk=2", "params.kk", `did you mean "k"`)
	s.want(2, "qsim sweep s.toml --vary params.kk=1,2", "params.kk", `did you mean "k"`)
	s.want(2, "qsim sweep s.toml --vary params.spare=1,2", "params.spare")
	s.want(0, "qsim eval s.toml --at 1 --set params.half=3", "J = 3\n", "uses params.spare")
	s.want(0, "qsim sweep s.toml --vary params.c=1,2 --vary 'problem.J=x^2,c * x^2' --set params.c=1")
}

func TestATotalIsNoData(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", "[data]\nd = 'd.csv'\n[problem]\nJ = 'sum(d, .y) * x'\n")
	const body, line = "name,y,z\na,1,5\nb,2,6\nc,4,7\n", "qsim eval s.toml --at 1 2>notes | head -1"
	for foot, want := range map[string]float64{"Total,7,18\n": 7, "TOTAL:,7\nMean,2.333,6\n": 7, "all,3,1\n": 10, "Total,7,18\nd,1,1\n": 15} {
		s.write("d.csv", body+foot)
		s.wantNumber(line, want, 0)
	}
	s.write("d.csv", body+"Grand Total,7,\n")
	s.want(0, "qsim eval s.toml --at 1", `line 5, "Grand Total", sums up`, `["name" "z"] are not used`)
	s.write("d.csv", body+"Total,70,1\n")
	s.want(2, "qsim eval s.toml --at 1", "holds no column's sum")
}

func TestDamagedSamplesAreRefused(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", small)
	s.want(0, "qsim run s.toml --out run; cp run/samples/sgld.csv whole")
	for _, damage := range []string{"head -40 whole >", "head -c $(($(wc -c < whole) - 5)) whole >", "rm"} {
		s.want(2, damage+" run/samples/sgld.csv; qsim report run", "sgld.csv")
		s.want(2, "qsim resume run", "sgld.csv")
	}
	s.want(2, "mkdir early; touch early/.lock; qsim resume early", "killed before it wrote run.json")
}

func TestTheTrueCauseIsBlamed(t *testing.T) {
	costly(t)
	s := newShell(t)
	s.write("s.toml", small)
	for _, line := range []string{"run s.toml", "run mdp"} {
		s.want(1, "TMPDIR=$PWD/gone qsim "+line, "set TMPDIR")
	}
	for lead, format := range map[string]string{"PK\x03\x04": "zip", "PAR1": "Parquet"} {
		s.write("a.csv", lead+"\x14\x00,1\n1,2,3\n")
		s.want(2, "qsim w2 a.csv a.csv", format)
	}
	s.want(0, "qsim check mdp --set problem.mdp.discount=0.99999 --set learner.agents=4096", "lower problem.mdp.discount")
	s.write("k.toml", "[problem]\nkappa = '1e9'\n[sampler.killed]\nchains = 64\nsteps = 10\n")
	if text := s.want(0, "qsim run k.toml"); strings.Contains(text, "not finite") {
		t.Error(text)
	}
}

func TestTooLargeAPoolIsRefusedBeforeAnythingStarts(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", "[problem]\ndim = 1000\nJ = 'dot(x, x)'\n[learner]\nagents = 30000\n[sampler.multikernel]\npool = 1e6\n")
	for _, command := range []string{"eval --at 0", "check"} { // eval starts no plugin
		s.want(2, "qsim "+command+" s.toml", "pool", "limit")
	}
}

func TestATableMayComeFromAPipe(t *testing.T) {
	s := newShell(t)
	s.write("a.csv", "y\n1\n2\n")
	s.wantNumber("cat a.csv | qsim w2 /dev/stdin a.csv", 0, 0)
	s.write("s.toml", "[data]\nd = '/dev/stdin'\n[problem]\nJ = '(x - sum(d, .y))^2'\n[sampler.sgld]\nchains = 64\nsteps = 10\n")
	s.want(0, "cat a.csv | qsim run s.toml --out run; cmp a.csv run/inputs/stdin; qsim report run")
}

func TestAFormulaMayNameTensors(t *testing.T) {
	s := newShell(t)
	s.write("a.csv", descent("run,step,fc.weight[0][0],fc.bias[0]\n", "%d,%d,%g,%g"))
	s.write("b.csv", descent("run,step,fc.bias[0],fc.weight[0][0]\n", "%d,%d,%[4]g,%[3]g"))
	for _, name := range []string{"a", "b"} {
		s.want(0, "qsim fit "+name+".csv --columns fc --step-size 0.05 --unknown k=1 --out "+name+
			" --cost '(fc.weight[0][0] - 1)^2 / 2 + k * sum((fc.bias + 2)^2) / 2'")
		if k := s.result(name).Estimators["parametric"].Params["k"]; !(math.Abs(float64(k.Value[0]-3)) < 4*float64(k.SE[0]) && k.SE[0] < 0.1) {
			t.Error(name, k)
		}
	}
}
