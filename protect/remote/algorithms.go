package remote

import (
	"cmp"
	"crypto/rsa"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"protect/protect/text"
)

const certSuffix = "-cert-v01@openssh.com"

var (
	// keyExchanges has the cheap ones first; the library would start with P-384.
	keyExchanges = []string{
		ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeECDHP256, ssh.KeyExchangeCurve25519,
		"curve25519-sha256@libssh.org", ssh.KeyExchangeECDHP384, ssh.KeyExchangeECDHP521, ssh.KeyExchangeDH14SHA256,
		ssh.KeyExchangeDH16SHA512, ssh.KeyExchangeDHGEXSHA256, ssh.InsecureKeyExchangeDH14SHA1,
	}
	ciphersWithoutMAC = []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305}
	hostKeyAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	// outdated are for servers as old as CentOS 6. They are not among ssh's defaults, so a
	// config that chooses algorithms allows them only by name.
	outdated = []string{ssh.InsecureKeyExchangeDH14SHA1, ssh.KeyAlgoRSA, ssh.CertAlgoRSAv01}
)

// allows says whether a list of algorithms in the ssh config, such as Ciphers, has this one.
func (s settings) allows(key, algorithm string) bool {
	list := s.get(strings.ToLower(key))
	if list == "" {
		return true
	}
	named := matchAny(strings.Split(strings.TrimLeft(list, "+-^"), ","), algorithm)
	isDefault := !slices.Contains(outdated, algorithm)
	switch list[0] {
	case '-':
		return isDefault && !named
	case '+', '^':
		return isDefault || named
	}
	return named
}

// allowed returns those of our algorithms that the ssh config allows, in our order.
func (s settings) allowed(key string, ours []string) ([]string, error) {
	left := slices.DeleteFunc(slices.Clone(ours), func(algorithm string) bool { return !s.allows(key, algorithm) })
	if len(left) == 0 {
		return nil, text.Hint(fmt.Errorf("%s in the ssh config allows nothing that protect can use", key),
			"allow one of %s", strings.Join(ours, ", "))
	}
	return left, nil
}

// transport returns the algorithms that a connection may be protected with.
func (s settings) transport() (ssh.Config, error) {
	supported := ssh.SupportedAlgorithms()
	exchanges, exchangeErr := s.allowed("KexAlgorithms", keyExchanges)
	ciphers, cipherErr := s.allowed("Ciphers", supported.Ciphers)
	macs, macErr := s.allowed("MACs", supported.MACs)
	if macErr != nil {
		ciphers, _ = s.allowed("Ciphers", ciphersWithoutMAC)
		if len(ciphers) > 0 {
			macErr = nil
		}
	}
	return ssh.Config{KeyExchanges: exchanges, Ciphers: ciphers, MACs: macs}, cmp.Or(exchangeErr, cipherErr, macErr)
}

// signatures returns the algorithms that a plain key of this type signs with, best first.
func signatures(keyType string) []string {
	if keyType == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	}
	return []string{keyType}
}

// asCertificate returns an algorithm's name for when the key comes with a certificate.
func asCertificate(algorithm string) string {
	return strings.TrimSuffix(algorithm, "@openssh.com") + certSuffix
}

// plainKey returns the key that a certificate is for, or else the key itself.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if cert, isCert := key.(*ssh.Certificate); isCert {
		return cert.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return slices.Equal(a.Marshal(), b.Marshal()) }

// checkSize applies RequiredRSASize, which holds for the server's key and for ours.
func (s settings) checkSize(key ssh.PublicKey) error {
	required, err := strconv.Atoi(cmp.Or(s.get("requiredrsasize"), "1024"))
	if err != nil {
		return fmt.Errorf("RequiredRSASize in the ssh config is not a number: %w", err)
	}
	if inner, ok := plainKey(key).(ssh.CryptoPublicKey); ok {
		if public, isRSA := inner.CryptoPublicKey().(*rsa.PublicKey); isRSA && public.N.BitLen() < required {
			return fmt.Errorf("it has %d bits, and RequiredRSASize in the ssh config is %d", public.N.BitLen(), required)
		}
	}
	return nil
}
