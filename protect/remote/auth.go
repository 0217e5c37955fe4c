package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"protect/protect/text"
)

// offer is what one server is given to log in with: key files, then the agent's keys, then a password.
type offer struct {
	methods []ssh.AuthMethod
	offered []string // in words, for an error
	skipped []string
	hint    string // for when the login is refused
}

func (o *offer) skip(hint, format string, args ...any) {
	o.skipped = append(o.skipped, fmt.Sprintf(format, args...))
	o.hint = hint
}

const allowInConfig = "allow it for this server in the ssh config, " + ownConfig

func (d *dialer) offer(ctx context.Context, t target) (*offer, error) {
	o := &offer{}
	if t.allowsMethod("publickey", "pubkeyauthentication") {
		keys, err := d.identities(ctx, t, o)
		if err != nil {
			return nil, err
		}
		o.addKeys(t, keys)
	} else {
		o.skip(allowInConfig, "the ssh config allows no login with a key")
	}
	if d.Password.IsSet() {
		secret, err := d.password()
		if err != nil {
			return nil, err
		}
		o.addPassword(t, secret.Reveal())
	}
	return o, nil
}

// allowsMethod reads the method's own switch and PreferredAuthentications.
func (s settings) allowsMethod(method, key string) bool {
	preferred := s.get("preferredauthentications")
	return !s.isOff(key) && (preferred == "" || slices.Contains(strings.Split(preferred, ","), method))
}

func (o *offer) addKeys(t target, keys []identity) {
	var signers []ssh.Signer
	fromAgent := 0
	for _, key := range keys {
		signer, err := t.restrict(key.signer)
		if err != nil {
			o.skip(allowInConfig, "%s is not used: %v", key.name, err)
			continue
		}
		signers = append(signers, signer)
		if key.name == agentsKey {
			fromAgent++
		} else {
			o.offered = append(o.offered, key.name)
		}
	}
	if fromAgent > 0 {
		o.offered = append(o.offered, text.Count(fromAgent, "key")+" from the agent")
	}
	o.methods = append(o.methods, ssh.PublicKeys(signers...))
}

// restrict applies RequiredRSASize and PubkeyAcceptedAlgorithms to one of our keys.
func (s settings) restrict(signer ssh.Signer) (ssh.Signer, error) {
	public, err := ssh.ParsePublicKey(signer.PublicKey().Marshal()) // an agent's keys come unparsed
	if err == nil {
		err = s.checkSize(public)
	}
	if err != nil {
		return nil, err
	}
	_, isCert := public.(*ssh.Certificate)
	all := signatures(plainKey(public).Type())
	left := slices.DeleteFunc(slices.Clone(all), func(algorithm string) bool {
		if isCert {
			algorithm = asCertificate(algorithm)
		}
		return !s.allows("PubkeyAcceptedAlgorithms", algorithm)
	})
	if len(left) == len(all) {
		return signer, nil
	}
	chooser, canChoose := signer.(ssh.AlgorithmSigner)
	if len(left) == 0 || !canChoose {
		return nil, fmt.Errorf("PubkeyAcceptedAlgorithms in the ssh config does not allow %s", public.Type())
	}
	return ssh.NewSignerWithAlgorithms(chooser, left)
}

func (o *offer) addPassword(t target, password string) {
	var methods []ssh.AuthMethod
	if t.allowsMethod("password", "passwordauthentication") {
		methods = append(methods, ssh.Password(password))
	}
	if t.allowsMethod("keyboard-interactive", "kbdinteractiveauthentication") {
		methods = append(methods, answer(password))
	}
	if len(methods) == 0 || t.is("numberofpasswordprompts", "0") {
		o.skip(allowInConfig, "the ssh config allows no login with a password")
		return
	}
	o.methods = append(o.methods, methods...)
	o.offered = append(o.offered, "the password")
	if o.hint == "" {
		o.hint = "check the user and the password in [ssh], and that the server and the ssh config allow passwords"
	}
}

// answer gives the password to the first hidden prompt only. A later one asks for
// something else, such as a one-time code or a new password.
func answer(password string) ssh.AuthMethod {
	given := false
	return ssh.KeyboardInteractive(func(_, _ string, questions []string, echo []bool) ([]string, error) {
		if len(questions) == 0 {
			return nil, nil
		} else if given || len(questions) > 1 || echo[0] {
			return nil, fmt.Errorf("the server asks for more than a password: %s", strings.Join(questions, " "))
		}
		given = true
		return []string{password}, nil
	})
}

func (o *offer) refusal(user string) error {
	why := fmt.Sprintf("the user %s was refused with %s", user, strings.Join(o.offered, " and "))
	hint := "check the user, and that the public key is in that user's ~/.ssh/authorized_keys on the server"
	if len(o.offered) == 0 {
		why = "there is no key or password for the user " + user
		hint = "set key or password_file in [ssh]"
	}
	if len(o.skipped) > 0 {
		why += " (" + strings.Join(o.skipped, "; ") + ")"
	}
	return text.Hint(errors.New(text.Printable(why)), "%s", cmp.Or(o.hint, hint))
}
