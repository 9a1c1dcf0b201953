package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// writeWildcardCertificate writes a self-signed pair for berthd and its services, with a kind of key that browsers take.
func writeWildcardCertificate(t *testing.T, r *berthtest.Rig) *x509.Certificate {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"berth.corp.localhost", "*.apps.corp.localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	r.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	r.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return certificate
}

func TestServiceOriginsUnderAWildcardCertificate(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{LocalBlocks: 2})
	at := func(host string) string { return "https://" + strings.Replace(r.Address, "127.0.0.1", host, 1) }
	certificate, roots := writeWildcardCertificate(t, r), x509.NewCertPool()
	roots.AddCert(certificate)
	r.URL, r.HTTP.Transport = at("berth.corp.localhost"), &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, r.Address)
		},
	}
	r.Options.Args = []string{"--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem", "--public-url", r.URL, "--service-domain", "apps.corp.localhost"}
	r.Start()
	r.Submit(siteService(t, r, "site", "1"))
	ambiguous := r.Submit(siteService(t, r, "two--parts", "2"))
	awaitReplicas(r, "site", 1, 1)
	awaitReplicas(r, "two--parts", 1, 1)
	site, other := at("site--main.apps.corp.localhost"), at(ambiguous.ID+".apps.corp.localhost")

	t.Run("a program verifies each origin", func(t *testing.T) {
		for origin, version := range map[string]string{site: "1", other: "2"} {
			program := r.For(t).User(r.Token)
			program.URL = origin
			echo := askSite(program, "GET", "/", nil)
			assert.Equal(t, []string{version, origin}, []string{echo.Version, echo.Header.Get("X-Forwarded-Proto") + "://" + echo.Host})

			// So a server redirects that does not trust X-Forwarded-Proto.
			plain := strings.Replace(origin, "https", "http", 1) + "/login?a=b"
			assert.Equal(t, origin+"/login?a=b", program.Send("GET", "/headers?Location="+url.QueryEscape(plain), nil).Header.Get("Location"))
		}
	})

	t.Run("in a browser", func(t *testing.T) {
		key := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
		b := openTab(t, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
		b.visit(site + "/page")
		b.signIn(r.Token)
		b.await(`location.href == '` + site + `/page' && document.title == 'its script ran'`)
		assert.Equal(t, "HELLO", b.run(`new Promise(done => {
			const socket = new WebSocket(origin.replace('http', 'ws') + '/socket');
			socket.onopen = () => socket.send('hello');
			socket.onmessage = message => done(message.data);
			socket.onerror = () => done('refused');
		})`))
		assert.NotContains(t, b.run(`fetch('/').then(r => r.text())`), "berth_", "the service sees no grant")

		b.visit(r.URL + "/runs/two--parts")
		b.run(`setTimeout(() => location = document.querySelector('#open-service').href), ''`)
		b.await(`location.href == '` + other + `/' && document.readyState == 'complete'`)

		// The service shares a parent domain with Berth, so it can set cookies that Berth is sent.
		b.visit(site + "/page")
		b.run(`document.body ??= document.createElement('body'), ''`)
		assert.Empty(t, b.run(strings.NewReplacer("BERTH", r.URL, "OTHER", other).Replace(useBerth)))
		assert.Contains(t, b.run(`for (const name of ['berth_session', '__Host-berth_session']) {
			for (const path of ['/page', '/api']) document.cookie = name + '=planted; Domain=corp.localhost; Secure; Path=' + path;
		}
		document.cookie`), "berth_session=planted")
		b.visit(r.URL + "/")
		assert.Equal(t, "admin", b.run(`fetch('/api/v1/whoami').then(r => r.json()).then(me => String(me.user))`))
		assert.NotContains(t, string(r.For(t).Send("GET", "/api/v1/users", nil).Body), "by-page")
	})
}
