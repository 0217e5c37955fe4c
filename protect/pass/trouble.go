package pass

import (
	"fmt"
	"maps"
	"slices"

	"protect/protect/decide"
	"protect/protect/rules/lastgood"
	"protect/protect/text"
)

// troubles lists what is wrong with protect itself, for decide to raise as `unprotected`. It also
// brings the outbox into line with the notifiers that the rules have now.
func (s *State) troubles(inForce *lastgood.Rules, damaged error) (troubles []decide.Trouble) {
	if inForce.Refused != nil {
		troubles = append(troubles, decide.Trouble{Name: "rules_file", Reason: inForce.Reason()})
	}
	if damaged != nil {
		troubles = append(troubles, decide.Trouble{Name: "state_file", Reason: text.OneLine(damaged)})
	}
	dropped := s.Outbox.Rehome(inForce.File, s.Notifiers)
	for _, name := range slices.Sorted(maps.Keys(dropped)) {
		reason := fmt.Sprintf("notify.%s has left the rules, and %s that waited for it will not be sent; the log has them",
			name, text.Count(dropped[name], "alert"))
		troubles = append(troubles, decide.Trouble{Name: "notify." + name, Reason: reason})
	}
	s.Notifiers = nil
	for _, n := range inForce.Notifiers {
		s.Notifiers = append(s.Notifiers, n.Name)
	}
	return troubles
}
