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
}

// An Axis is linear, logarithmic, or has a named tick at 0, 1, ….
type Axis struct {
	Label string
	Log   bool
	Ticks []string
}

// A Series is one set of points. A NaN breaks a line.
type Series struct {
	Label string
	// Style is "line", "dashed", "area", "dots", "marks", "shade" or "path". Low and High are a band around a
	// line, and bars on marks.
	Style     string
	Colour    int // a place in the palette; 0 is the black of what is true
	X, Y      []float64
	Low, High []float64
}

// A Grid holds named columns of values, for each Y and, within that, each X.
type Grid struct {
	X, Y   []float64 // Y is nil for a function of one coordinate
	Names  []string
	Values [][]float64
}
