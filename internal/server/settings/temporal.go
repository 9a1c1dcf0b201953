package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/pflag"

	"github.com/berth-run/berth/internal/temporal/connect"
)

// Temporal says which cluster berthd uses. Without an Address it is the embedded one.
type Temporal struct {
	Address    string
	Namespace  string
	Listen     string
	APIKey     string
	TLS        bool
	CAFile     string
	CertFile   string
	KeyFile    string
	ServerName string
}

func (t *Temporal) bind(set *pflag.FlagSet) {
	set.StringVar(&t.Address, "temporal-address", "", "`HOST:PORT` of an existing Temporal cluster (default: embedded)")
	set.StringVar(&t.Namespace, "temporal-namespace", "default", "the `namespace` that this installation has to itself")
	set.StringVar(&t.APIKey, "temporal-api-key", "", "API `key` for the existing cluster; turns TLS on")
	set.BoolVar(&t.TLS, "temporal-tls", false, "use TLS to the existing cluster, as each --temporal-tls-* flag does")
	set.StringVar(&t.CAFile, "temporal-tls-ca-file", "", "PEM `file` of the CA to trust (default: the system's)")
	set.StringVar(&t.CertFile, "temporal-tls-cert-file", "", "client certificate `file`, for mutual TLS")
	set.StringVar(&t.KeyFile, "temporal-tls-key-file", "", "the client certificate's key `file`")
	set.StringVar(&t.ServerName, "temporal-tls-server-name", "", "the `name` in the cluster's certificate, if not its address")
	set.StringVar(&t.Listen, "temporal-listen", "", "`IP:PORT` of the embedded server, for custom workers on other machines (default: a loopback port)")
}

func (t Temporal) secure() bool {
	return t.TLS || t.APIKey+t.CAFile+t.CertFile+t.KeyFile+t.ServerName != ""
}

func (t Temporal) rules() []rule {
	external := t.Address != ""
	listen, listenErr := netip.ParseAddrPort(t.Listen)
	return []rule{
		{external && !isHostPort(t.Address), "--temporal-address must be HOST:PORT, such as temporal.internal:7233"},
		{t.Namespace == "", "--temporal-namespace is empty"},
		{!external && t.secure(), "--temporal-api-key and the --temporal-tls flags need --temporal-address; the embedded server has certificates of its own"},
		{(t.CertFile == "") != (t.KeyFile == ""), "--temporal-tls-cert-file and --temporal-tls-key-file go together"},
		{external && t.Listen != "", "--temporal-listen is for the embedded server, which --temporal-address replaces"},
		{t.Listen != "" && (listenErr != nil || listen.Port() == 0), "--temporal-listen must be IP:PORT, such as 0.0.0.0:7233"},
	}
}

// Endpoint reads the files that the flags name for an existing cluster.
func (t Temporal) Endpoint() (connect.Endpoint, error) {
	endpoint := connect.Endpoint{Address: t.Address, Namespace: t.Namespace, APIKey: t.APIKey}
	if !t.secure() {
		return endpoint, nil
	}
	ca, caErr := readOptional("--temporal-tls-ca-file", t.CAFile)
	cert, certErr := readOptional("--temporal-tls-cert-file", t.CertFile)
	key, keyErr := readOptional("--temporal-tls-key-file", t.KeyFile)
	endpoint.TLS = &connect.TLS{CA: ca, Cert: cert, Key: key, ServerName: t.ServerName}
	return endpoint, errors.Join(caErr, certErr, keyErr)
}

func readOptional(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s: %s is empty", flag, path)
	}
	return data, nil
}
