package query

// Extend compiles q with a clause added that [Select] has no field for, such as
// OFFSET or HAVING. The clause must read the same in every dialect.
func Extend(d Dialect, q Select, clause string) *Template {
	return Compile(extended{d, clause}, q)
}

type extended struct {
	Dialect
	clause string
}

func (e extended) Render(spec Spec) string { return e.Dialect.Render(spec) + " " + e.clause }
