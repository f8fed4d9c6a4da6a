// The TLS settings of client and server, and what they learn of the peer.

package main

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
)

var groups = map[string]tls.CurveID{
	"X25519": tls.X25519, "P-256": tls.CurveP256, "P-384": tls.CurveP384, "P-521": tls.CurveP521,
	"X25519MLKEM768": tls.X25519MLKEM768, "SecP256r1MLKEM768": tls.SecP256r1MLKEM768,
	"SecP384r1MLKEM1024": tls.SecP384r1MLKEM1024,
}

var schemesByCurve = map[string]tls.SignatureScheme{
	"P-256": tls.ECDSAWithP256AndSHA256, "P-384": tls.ECDSAWithP384AndSHA384, "P-521": tls.ECDSAWithP521AndSHA512,
}

// configure verifies the peer itself, since crypto/tls would otherwise send the name that it demands.
func configure(o *options, peerName string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS13, SessionTicketsDisabled: !o.resume, InsecureSkipVerify: true}
	for name := range strings.SplitSeq(o.groups, ":") {
		if groups[name] == 0 {
			check(fmt.Errorf("crypto/tls has no %s", name))
		}
		config.CurvePreferences = append(config.CurvePreferences, groups[name])
	}
	if o.cert != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(o.cert, o.key))}
	}
	if o.ca != "" {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(must(os.ReadFile(o.ca))) {
			check(fmt.Errorf("%s holds no certificate that Go can read", o.ca))
		}
		config.ClientAuth = tls.RequireAnyClientCert
		config.VerifyConnection = func(state tls.ConnectionState) error { return verify(state, roots, peerName) }
	}
	return config
}

func verify(state tls.ConnectionState, roots *x509.CertPool, name string) error {
	if state.DidResume {
		return nil
	}
	// Any usage, since a client that shows a user's chain shows a server's certificate.
	demands := x509.VerifyOptions{
		DNSName: name, Roots: roots, Intermediates: x509.NewCertPool(),
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}
	for _, intermediate := range state.PeerCertificates[1:] {
		demands.Intermediates.AddCert(intermediate)
	}
	_, err := state.PeerCertificates[0].Verify(demands)
	return err
}

func shakeHands(connection *tls.Conn, r *row) error {
	if err := connection.Handshake(); err != nil {
		return err
	}
	note(connection.ConnectionState(), r)
	return nil
}

// note has the scheme where the leaf's key leaves only one. crypto/tls does not tell RSA's hash.
func note(state tls.ConnectionState, r *row) {
	if r.resumed = state.DidResume; !r.resumed && len(state.PeerCertificates) > 0 {
		switch key := state.PeerCertificates[0].PublicKey.(type) {
		case *ecdsa.PublicKey:
			r.peerSigalg = int(schemesByCurve[key.Params().Name])
		case ed25519.PublicKey:
			r.peerSigalg = int(tls.Ed25519)
		}
	}
}
