package api

import "time"

// Role is what a member may do in a project.
type Role string

// The roles, from the most rights to the fewest.
const (
	RoleAdmin  Role = "admin"
	RoleUser   Role = "user"
	RoleViewer Role = "viewer"
)

// Covers reports whether r has every right of other. An unknown role has none.
func (r Role) Covers(other Role) bool { return r.rank() > 0 && r.rank() >= other.rank() }

func (r Role) rank() int {
	switch r {
	case RoleAdmin:
		return 3
	case RoleUser:
		return 2
	case RoleViewer:
		return 1
	default:
		return 0
	}
}

// Whoami describes the caller and the server.
type Whoami struct {
	User     string    `json:"user"`
	Admin    bool      `json:"admin"`
	Projects []Project `json:"projects"`
	Version  string    `json:"version"`
	// MaxUploadBytes is the size of the largest archive that the server takes.
	MaxUploadBytes int64 `json:"max_upload_bytes"`
}

// User is a person or a program that can sign in. A server admin is an admin of every project.
type User struct {
	Name      string    `json:"name"`
	Admin     bool      `json:"admin"`
	CreatedAt time.Time `json:"created_at"`
	// Token is set only in the reply that creates the user.
	Token string `json:"token,omitempty"`
}

// UserRequest creates a user.
type UserRequest struct {
	Name  string `json:"name"`
	Admin bool   `json:"admin,omitempty"`
}

// UserPatch changes a user.
type UserPatch struct {
	Admin *bool `json:"admin"`
}

// Token is a user's credential.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// UsedAt may lag by 10 seconds.
	UsedAt time.Time `json:"used_at,omitzero"`
	// Token is set only in the reply that creates it.
	Token string `json:"token,omitempty"`
}

// CutShort reports whether a new token expires sooner than was asked for, because the token that made it does.
func (t Token) CutShort(asked TokenRequest) bool {
	return !t.ExpiresAt.IsZero() && (asked.ExpiresIn == 0 || t.ExpiresAt.Sub(t.CreatedAt) < time.Duration(asked.ExpiresIn)*time.Second)
}

// TokenRequest creates a token.
type TokenRequest struct {
	Name string `json:"name,omitempty"`
	// ExpiresIn is in seconds; 0 means never.
	ExpiresIn int64 `json:"expires_in,omitempty"`
}

// SignInLink signs a browser in, once.
type SignInLink struct {
	// Path follows the server's URL.
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Project holds runs, fleets and secrets. Role is the caller's.
type Project struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
}

// ProjectRequest creates a project.
type ProjectRequest struct {
	Name string `json:"name"`
}

// Member is a user's place in a project.
type Member struct {
	User string `json:"user"`
	Role Role   `json:"role"`
}

// MemberRequest adds a member or changes their role.
type MemberRequest struct {
	Role Role `json:"role"`
}

// Secret describes a secret. No reply holds its value.
type Secret struct {
	Name      string    `json:"name"`
	UpdatedBy string    `json:"updated_by"`
	UpdatedAt time.Time `json:"updated_at"`
	// Personal marks one that only the caller's runs can read.
	Personal bool `json:"personal,omitempty"`
	// Warning is set if a log would show the value, or a line of it, because it is too short to mask.
	Warning string `json:"warning,omitempty"`
}

// SecretRequest sets a secret.
type SecretRequest struct {
	Value string `json:"value"`
}

// Upload is a stored archive of files, named by the SHA-256 of its bytes.
type Upload struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Action is something that the audit trail records, such as run.stop. Clients should expect new ones.
type Action string

// AuditEntry says who did what. Project is empty for what concerns the whole server.
type AuditEntry struct {
	Time    time.Time `json:"time"`
	User    string    `json:"user"`
	Project string    `json:"project"`
	Action  Action    `json:"action"`
	Target  string    `json:"target"`
	Detail  string    `json:"detail"`
}

// TemporalEnv is what a worker or the temporal CLI needs to reach Berth's namespace.
type TemporalEnv struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	APIKey    string `json:"api_key,omitempty"`
	TLS       bool   `json:"tls"`
	// ServerName is the name in the server's certificate. The certificates and the key are PEM text.
	ServerName string `json:"server_name,omitempty"`
	CACert     string `json:"ca_cert,omitempty"`
	ClientCert string `json:"client_cert,omitempty"`
	ClientKey  string `json:"client_key,omitempty"`
}

// SessionCookie is the name of the cookie that holds a browser's session.
const SessionCookie = "berth_session"
