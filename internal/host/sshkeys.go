package host

import (
	"bytes"
	"encoding/pem"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"
)

// signers are the target's keys, each after its certificates.
func (t Target) signers() ([]ssh.Signer, error) {
	var signers []ssh.Signer
	certificates := t.certificates()
	for block, rest := pem.Decode([]byte(t.PrivateKey)); block != nil; block, rest = pem.Decode(rest) {
		key, err := ssh.ParsePrivateKey(pem.EncodeToMemory(block))
		if err != nil {
			return nil, err
		}
		for _, certificate := range certificates {
			if certified, err := ssh.NewCertSigner(certificate, key); err == nil { // or else it is another key's
				signers = append(signers, certified)
			}
		}
		signers = append(signers, key)
	}
	if len(signers) == 0 {
		return nil, errors.New("no key found")
	}
	return signers, nil
}

func (t Target) certificates() []*ssh.Certificate {
	var certificates []*ssh.Certificate
	for line := range bytes.Lines([]byte(t.Certificates)) {
		public, _, _, _, _ := ssh.ParseAuthorizedKey(line)
		if certificate, ok := public.(*ssh.Certificate); ok {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

// loginAdvice says what to look at after a refused login.
func (t Target) loginAdvice() string {
	advice := "check the user and its authorized_keys"
	for _, certificate := range t.certificates() {
		if certificate.ValidBefore < uint64(time.Now().Unix()) {
			end := time.Unix(int64(certificate.ValidBefore), 0).UTC()
			return "its certificate expired at " + end.Format(time.RFC3339) + ": renew it, and apply the fleet again"
		}
		advice = "check that its certificate names the user, and that sshd trusts the authority"
	}
	return advice
}
