package layout

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func randomSpecs(t *testing.T, check func(Spec) string) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		scale := []int{4, 30, 130}[random.IntN(3)]
		spec := Spec{
			Mode:   modes[random.IntN(len(modes))],
			Panels: 1 + random.IntN([]int{5, 70}[random.IntN(2)]),
			Zoom:   random.IntN(5) == 0,
			Cols:   1 + random.IntN(2*scale),
			Rows:   1 + random.IntN(scale/2+2),
		}
		spec.Focus = random.IntN(spec.Panels)
		if fault := check(spec); fault != "" {
			t.Fatalf("%+v: %s\n%+v", spec, fault, Arrange(spec))
		}
	}
}

func TestPlansTileTheTerminalExactly(t *testing.T) {
	randomSpecs(t, func(spec Spec) string {
		plan := Arrange(spec)
		parts := append([]Rect{plan.Strip, plan.Status}, plan.Separators...)
		for _, tile := range plan.Tiles {
			parts = append(parts, tile.Title, tile.Body)
		}
		covered := make([]int, spec.Cols*spec.Rows)
		for _, r := range parts {
			if r.X < 0 || r.Y < 0 || r.X+r.Cols > spec.Cols || r.Y+r.Rows > spec.Rows {
				return "a part leaves the terminal"
			}
			for i := range r.Cols * r.Rows {
				covered[(r.Y+i/r.Cols)*spec.Cols+r.X+i%r.Cols]++
			}
		}
		if slices.Min(covered) != 1 || slices.Max(covered) != 1 {
			return "a cell is bare or covered twice"
		}
		return ""
	})
}

func TestSizesAgreeWithPlans(t *testing.T) {
	randomSpecs(t, func(spec Spec) string {
		sizes, plan := Sizes(spec), Arrange(spec)
		switch {
		case slices.ContainsFunc(sizes, func(s Size) bool { return s.Cols < 1 || s.Rows < 1 }):
			return "a panel has no cells"
		case !slices.ContainsFunc(plan.Tiles, func(t Tile) bool { return t.Panel == spec.Focus }):
			return "the focused panel is hidden"
		case slices.ContainsFunc(plan.Tiles, func(t Tile) bool { return t.Body.Size() != sizes[t.Panel] }):
			return "a tile differs from its panel's size"
		}
		area := func(t Tile) int { return t.Body.Cols * t.Body.Rows }
		if slices.ContainsFunc(plan.Tiles, func(t Tile) bool { return area(t) > area(plan.Tiles[0]) }) {
			return "the first tile is not the roomiest"
		}
		return ""
	})
}

func TestOnlyTheZoomedPanelChangesSizeWithFocusOrZoom(t *testing.T) {
	randomSpecs(t, func(spec Spec) string {
		got := Sizes(spec)
		want := Sizes(Spec{Mode: spec.Mode, Panels: spec.Panels, Cols: spec.Cols, Rows: spec.Rows})
		if spec.Zoom {
			want[spec.Focus] = got[spec.Focus]
		}
		if !slices.Equal(got, want) {
			return "sizes changed"
		}
		return ""
	})
}

func TestThreePanelsShareASmallTerminalInEveryMode(t *testing.T) {
	for mode, want := range map[Mode][]Size{
		Tiled:          {{40, 22}, {39, 11}, {39, 10}},
		EvenHorizontal: {{26, 22}, {26, 22}, {26, 22}},
		EvenVertical:   {{80, 7}, {80, 7}, {80, 6}},
		MainVertical:   {{41, 22}, {38, 11}, {38, 10}},
	} {
		if got := Sizes(Spec{Mode: mode, Panels: 3, Cols: 80, Rows: 24}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", mode, got, want)
		}
	}
}

func TestManyPanelsArePagedAtAUsableSize(t *testing.T) {
	spec := Spec{Panels: 64, Focus: 63, Cols: 80, Rows: 24}
	for i, size := range Sizes(spec) {
		if size.Cols < usableCols || size.Rows < usableRows {
			t.Errorf("panel %d is %v", i, size)
		}
	}
	if plan := Arrange(spec); plan.Page != 15 || plan.Pages != 16 || plan.Strip.Cols*plan.Strip.Rows < 64 {
		t.Errorf("got %+v", plan)
	}
}

func TestNonsenseSpecsGiveAPlan(t *testing.T) {
	for _, spec := range []Spec{{}, {Zoom: true}, {Mode: MainVertical, Panels: 2, Focus: 9, Cols: -1}} {
		if got := len(Arrange(spec).Tiles); got != min(spec.Panels, 1) || len(Sizes(spec)) != spec.Panels {
			t.Errorf("%+v: %d tiles", spec, got)
		}
	}
}

func TestModeNames(t *testing.T) {
	for _, name := range []string{"EvenHorizontal", "even_horizontal", "EVEN-HORIZONTAL"} {
		if mode, err := ParseMode(name); mode != EvenHorizontal || err != nil {
			t.Errorf("%s: got %q, %v", name, mode, err)
		}
	}
	if _, err := ParseMode("spiral"); err == nil {
		t.Error("an unknown name was accepted")
	}
	if Mode("").Next() != EvenHorizontal || MainVertical.Next() != Tiled {
		t.Error("the cycle is broken")
	}
}
