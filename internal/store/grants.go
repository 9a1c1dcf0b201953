package store

import (
	"encoding/base64"
	"time"
)

// ServiceGrant lets a browser use a session for one service. It is not stored: the browser holds it sealed, and it ends with the session.
type ServiceGrant struct {
	Session string `json:"session"`
	// Nonce is set while the grant is on its way to the service's origin. It names the browser that asked for it.
	Nonce     string    `json:"nonce,omitempty"`
	ExpiresAt time.Time `json:"expires_at"`
}

// SealGrant returns a text that is fit for a URL or a cookie, and that opens only for the same run.
func (s *Store) SealGrant(runID string, grant ServiceGrant) (string, error) {
	sealed, err := seal(s, "grant/"+runID, grant)
	return base64.RawURLEncoding.EncodeToString(sealed), err
}

// OpenGrant undoes SealGrant, for a grant that has not expired.
func (s *Store) OpenGrant(runID, text string) (_ ServiceGrant, valid bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return ServiceGrant{}, false
	}
	grant, err := unseal[ServiceGrant](s, "grant/"+runID, sealed)
	return grant, err == nil && time.Now().Before(grant.ExpiresAt)
}
