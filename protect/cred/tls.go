package cred

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// Login is how protect proves who it is to a broker, and checks who the broker is.
type Login struct {
	User     string
	Password Source
	CAFile   string // in place of the system's authorities
	CertFile string
	KeyFile  string

	CAOrigin, CertOrigin, KeyOrigin Origin
}

// TLS reads the certificate files. The peer is always verified.
func (l Login) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if l.CAFile != "" {
		pem, err := readFile(l.CAFile, l.CAOrigin)
		if err != nil {
			return nil, fmt.Errorf("cannot read the authorities: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("%s names a file that holds no PEM certificate", l.CAOrigin)
		}
	}
	if l.CertFile != "" {
		pair, err := l.keyPair()
		if err != nil {
			return nil, fmt.Errorf("cannot use the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (l Login) keyPair() (tls.Certificate, error) {
	cert, err := readFile(l.CertFile, l.CertOrigin)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readFile(l.KeyFile, l.KeyOrigin)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s and %s: %w", l.CertOrigin, l.KeyOrigin, err)
	}
	return pair, nil
}
