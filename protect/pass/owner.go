package pass

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"protect/protect/rules"
	"protect/protect/rules/lastgood"
	"protect/protect/text"
)

// CheckOwner refuses a state that another rules file uses: each would erase the other's clocks.
// So that a rules file can be renamed, the state is free once that file is gone, names another
// state, or makes no more passes.
func (s *State) CheckOwner(file *rules.File) error {
	if s.Owner == "" || lastgood.SameFile(s.Owner, lastgood.Path(file.Name)) {
		return nil
	}
	if time.Since(s.LastPass) > StoppedAfter {
		return nil
	}
	owner, err := rules.Load(s.Owner)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && len(owner.Rules) > 0 && !lastgood.SameFile(owner.State, file.State):
		return nil
	}
	return text.Hint(fmt.Errorf("the state %s belongs to the rules in %s", file.State, s.Owner),
		"give %s a state of its own with state =; or, if it replaces those rules, remove their file", file.Name)
}
