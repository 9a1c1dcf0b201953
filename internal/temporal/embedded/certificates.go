package embedded

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/server/common/rpc/encryption"

	"github.com/berth-run/berth/internal/durable"
	"github.com/berth-run/berth/internal/temporal/connect"
)

// serverName is the name in the server's certificate, at whichever address it is reached.
const serverName = "localhost"

// certificates closes every port of the server with mutual TLS. An authorizer would guard the
// frontend alone, and leave history and matching open to every user of the machine.
type certificates struct {
	server, client *tls.Config
	forClients     *connect.TLS
}

func (c *certificates) GetInternodeServerConfig() (*tls.Config, error) { return c.server, nil }
func (c *certificates) GetInternodeClientConfig() (*tls.Config, error) { return c.client, nil }
func (c *certificates) GetFrontendServerConfig() (*tls.Config, error)  { return c.server, nil }
func (c *certificates) GetFrontendClientConfig() (*tls.Config, error)  { return c.client, nil }

func (c *certificates) GetRemoteClusterClientConfig(string) (*tls.Config, error) {
	return c.client, nil
}

func (c *certificates) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, err error) {
	return nil, nil, nil
}

func loadCertificates(dir string) (*certificates, error) {
	if _, err := os.Stat(filepath.Join(dir, "ca.pem")); errors.Is(err, fs.ErrNotExist) {
		if err := issueCertificates(dir); err != nil {
			return nil, fmt.Errorf("issue certificates: %w", err)
		}
	}
	certs, err := readCertificates(dir)
	if err != nil {
		return nil, fmt.Errorf("read the certificates (remove %s to get new ones): %w", dir, err)
	}
	return certs, nil
}

func readCertificates(dir string) (*certificates, error) {
	ca, caErr := os.ReadFile(filepath.Join(dir, "ca.pem"))
	cert, certErr := os.ReadFile(filepath.Join(dir, "client.pem"))
	key, keyErr := os.ReadFile(filepath.Join(dir, "client-key.pem"))
	serverPair, serverErr := tls.LoadX509KeyPair(filepath.Join(dir, "server.pem"), filepath.Join(dir, "server-key.pem"))
	if err := errors.Join(caErr, certErr, keyErr, serverErr); err != nil {
		return nil, err
	}
	forClients := &connect.TLS{CA: ca, Cert: cert, Key: key, ServerName: serverName}
	client, err := forClients.ClientConfig()
	if err != nil {
		return nil, err
	}
	// Without a pool of its own the server would accept any certificate that the system trusts.
	if client.RootCAs == nil {
		return nil, errors.New("ca.pem is empty")
	}
	server := &tls.Config{
		Certificates: []tls.Certificate{serverPair},
		ClientCAs:    client.RootCAs,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS12,
	}
	return &certificates{server: server, client: client, forClients: forClients}, nil
}

// issueCertificates signs one certificate for the server and one for its clients, and forgets the
// CA's key. It writes ca.pem last, which marks the set as complete.
func issueCertificates(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ca, err := issue("Berth Temporal CA", &x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return err
	}
	leaves := map[string]*x509.Certificate{
		"server": {
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			DNSNames:    []string{serverName},
			IPAddresses: []net.IP{loopback.AsSlice(), net.IPv6loopback},
		},
		"client": {ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}},
	}
	for name, template := range leaves {
		template.KeyUsage = x509.KeyUsageDigitalSignature
		leaf, err := issue("Berth Temporal "+name, template, ca)
		if err != nil {
			return err
		}
		if err := leaf.write(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return writePEM(filepath.Join(dir, "ca.pem"), "CERTIFICATE", ca.cert.Raw)
}

type keyPair struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue completes a template and signs it, with its own key when signer is nil.
func issue(name string, template *x509.Certificate, signer *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: name}
	template.BasicConstraintsValid = true
	// The files are replaced by removing them. A date would only stop the server one day, or after a clock is set back.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Now().AddDate(100, 0, 0)
	if signer == nil {
		signer = &keyPair{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &keyPair{cert: cert, key: key}, err
}

func (p *keyPair) write(stem string) error {
	key, err := x509.MarshalPKCS8PrivateKey(p.key)
	if err != nil {
		return err
	}
	return errors.Join(writePEM(stem+"-key.pem", "PRIVATE KEY", key), writePEM(stem+".pem", "CERTIFICATE", p.cert.Raw))
}

func writePEM(path, kind string, der []byte) error {
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
