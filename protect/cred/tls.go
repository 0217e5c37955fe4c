package cred

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Login is how protect proves who it is to a broker, and checks who the broker is.
type Login struct {
	User     string
	Password Source
	CAFile   string // in place of the system's authorities
	CertFile string
	KeyFile  string
}

// TLS reads the certificate files. The peer is always verified.
func (l Login) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if l.CAFile != "" {
		pem, err := os.ReadFile(l.CAFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file %s holds no PEM certificate", l.CAFile)
		}
	}
	if l.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
