package result

// A Figure is a plot's numbers and words.
type Figure struct {
	Name               string // of its files
	Sampler, Estimator string // whose part of the report it belongs in, if any
	// Section says where in that part of the report it stands: "summary", "draws", "killing",
	// "forecast", "theorem", "advantages", "answer" or "evidence". Without one, it stands with the draws.
	Section        string
	Title, Caption string
	X, Y           Axis
	Series         []Series
	// Grid, if it has Values, is written as the figure's CSV. It is drawn if there are no Series.
	Grid Grid
	// Table, if it is set, is the figure's CSV instead. Its first row names the columns.
	Table [][]string
}

// An Axis is linear, logarithmic, or has a named tick at 0, 1, …. With Ticks that are empty but not nil, it is not drawn.
type Axis struct {
	Label string
	Log   bool
	Ticks []string
}

// A Series is one set of points. A NaN breaks a line.
type Series struct {
	Label string
	// Style is "line", "dashed", "area", "dots", "marks", "shade", "path", "text" or "arrows". Low and High
	// are a band around a line, and bars on marks. An arrow runs from one point to the next.
	Style     string
	Colour    int // a place in the palette; 0 is the black of what is true
	X, Y      []float64
	Low, High []float64
	Text      []string // to write at the first points
}

// A Grid holds named columns of values, for each Y and, within that, each X.
type Grid struct {
	X, Y   []float64 // Y is nil for a function of one coordinate
	Names  []string
	Values [][]float64

	// The rest says how the first column is drawn. It is coloured by its logarithm, unless it is Signed.
	Signed bool
	Errors []float64 // which say how many digits to write
	Marked []bool    // the cells to frame
}
