package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

func (a *app) eval() *cobra.Command {
	var at string
	var q framework.Query
	c := a.command("eval SCENARIO", "Print J and its gradient: a scenario's, or the fitted one in a run's folder",
		"qsim eval mdp --at 0,0\nqsim eval runs/my-log --points grid.csv > costs.csv",
		func(ctx context.Context, args []string) (err error) {
			if q.Points == "" {
				if q.At, err = parsePoint(at); err != nil {
					return a.usage(err)
				}
			}
			e, err := framework.Evaluate(ctx, args[0], q, a.Options)
			a.bars.close()
			switch {
			case err != nil:
				return err
			case q.Points != "" && a.json:
				return printJSON(allPoints(e))
			case q.Points != "":
				return printTable(e)
			case a.json:
				return printJSON(onePoint(e, 0))
			}
			printPoint(e)
			return nil
		})
	c.Flags().StringVar(&at, "at", "", "the point, as `X0,X1,…`")
	c.Flags().StringVar(&q.Points, "points", "", "take each row of `FILE` as a point, and print CSV")
	c.Flags().StringVar(&q.Estimator, "estimator", "", "take the fit of the estimator `NAME`, in a run that has several")
	with(c, a.scenarioFlags)
	c.MarkFlagsMutuallyExclusive("points", "at")
	return c
}

func parsePoint(at string) (point []float64, _ error) {
	for text := range strings.SplitSeq(strings.Trim(at, "[]() "), ",") {
		v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || v-v != 0 {
			return nil, fmt.Errorf("--at takes finite numbers with commas between them, as in --at 1,2, not %q", at)
		}
		point = append(point, v)
	}
	return point, nil
}

func onePoint(e *framework.Evaluation, j int) map[string]any {
	point := map[string]any{"J": e.J[j], "grad": e.Grad.Point(j)}
	if e.Supported != nil {
		point["J_se"], point["grad_se"], point["supported"] = result.Number(e.JSE[j]), result.Numbers(e.GradSE.Point(j)), e.Supported[j]
	}
	return point
}

func allPoints(e *framework.Evaluation) (all []map[string]any) {
	for j := range e.J {
		all = append(all, onePoint(e, j))
	}
	return all
}

func printPoint(e *framework.Evaluation) {
	if e.Supported == nil {
		fmt.Printf("J = %v\n∇J = %v\n", e.J[0], e.Grad.Point(0))
		return
	}
	fmt.Printf("J = %.6g ± %.2g\n∇J = %.6g ± %.2g\n", e.J[0], e.JSE[0], e.Grad.Point(0), e.GradSE.Point(0))
	if !e.Supported[0] {
		fmt.Println("The data do not support the fit at this point, so it may be off by far more than that.")
	}
}

func printTable(e *framework.Evaluation) error {
	header, columns := []string{"J"}, []vec.Row{e.J}
	addGradient := func(prefix string, values vec.Block) {
		for i, name := range e.Coordinates {
			header, columns = append(header, prefix+name), append(columns, values.Row(i))
		}
	}
	addGradient("grad_", e.Grad)
	if e.Supported != nil {
		header, columns = append(header, "J_se"), append(columns, e.JSE)
		addGradient("grad_se_", e.GradSE)
		flags := make(vec.Row, len(e.J))
		for j, supported := range e.Supported {
			if supported {
				flags[j] = 1
			}
		}
		header, columns = append(header, "supported"), append(columns, flags)
	}
	out := csv.NewWriter(os.Stdout)
	out.Write(header)
	cells := make([]string, len(columns))
	for j := range e.J {
		for k, column := range columns {
			cells[k] = strconv.FormatFloat(column[j], 'g', -1, 64)
		}
		out.Write(cells)
	}
	out.Flush()
	return out.Error()
}
