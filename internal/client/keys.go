package client

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
)

// maxKeySize is far more than any private key takes.
const maxKeySize = 64 << 10

func (l Local) readKey(identityFile string) (string, error) {
	path, info, err := l.find(identityFile)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxKeySize {
		return "", fmt.Errorf("%s is not a private key; name a file such as ~/.ssh/id_ed25519", path)
	}
	key, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	_, err = ssh.ParseRawPrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return "", fmt.Errorf("%s has a passphrase, which berthd cannot type; give the fleet a key of its own: ssh-keygen -t ed25519 -N '' -f FILE", path)
	}
	if err != nil {
		return "", fmt.Errorf("%s is not a private key (%w); name the file without .pub, such as ~/.ssh/id_ed25519", path, err)
	}
	return string(key), nil
}

// certificate is an SSH certificate and the file that it came from.
type certificate struct {
	*ssh.Certificate
	file string
}

// readCertificates returns those of the files that certify a key. Like ssh, it passes over the others.
func (l Local) readCertificates(key string, files []string) []certificate {
	signer, err := ssh.ParsePrivateKey([]byte(key))
	if err != nil {
		return nil
	}
	var found []certificate
	for _, file := range files {
		path, info, err := l.find(file)
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxKeySize {
			continue
		}
		text, _ := os.ReadFile(path) // an unreadable one certifies nothing
		public, _, _, _, _ := ssh.ParseAuthorizedKey(text)
		if cert, ok := public.(*ssh.Certificate); ok && bytes.Equal(cert.Key.Marshal(), signer.PublicKey().Marshal()) {
			found = append(found, certificate{cert, path})
		}
	}
	return found
}

// expiry is a warning about the certificate's end, or empty if it has none.
func (c certificate) expiry() string {
	if c.ValidBefore == ssh.CertTimeInfinity {
		return ""
	}
	end := time.Unix(int64(c.ValidBefore), 0).UTC()
	if end.Before(time.Now()) {
		return fmt.Sprintf("%s expired at %s", c.file, end.Format(time.RFC3339))
	}
	return fmt.Sprintf("%s expires at %s, and berthd keeps a copy: renew it and apply the fleet again before then", c.file, end.Format(time.RFC3339))
}
