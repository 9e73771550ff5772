package dsl

// An Error is a mistake in a formula.
type Error struct {
	Offset  int // in runes, from the start of the formula
	Message string
}

func (e *Error) Error() string { return e.Message }
