package cloud

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// identifying matches what would tell a report's reader whose account or machine it is about: ARNs, AWS account
// numbers, addresses, and the serial numbers of GPUs.
var identifying = regexp.MustCompile(`arn:aws\S*|\b\d{12}\b|\b\d{1,3}(\.\d{1,3}){3}\b|[\w.+-]+@[\w-]+\.[\w.-]+|GPU-[0-9a-f-]{8,}`)

// redact makes a line of a check fit to send to others.
func (c Creds) redact(line string) string {
	for _, secret := range []string{c.APIKey, c.AccessKey, c.SecretKey, c.SessionToken} {
		if secret != "" {
			line = strings.ReplaceAll(line, secret, "***")
		}
	}
	return identifying.ReplaceAllString(line, "***")
}

// recorder is a transport that notes what a provider's replies look like: their statuses, and the names and types of their fields, but no value.
type recorder struct {
	mu sync.Mutex
	// replies is by request and status.
	replies map[string]*replyForm
}

type replyForm struct {
	count  int
	fields map[string]bool
}

var pathID = regexp.MustCompile(`(/(asks|instances|pods|network-volumes)/)[^/]+`)

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	sent, err := reread(&request.Body)
	if err != nil {
		return nil, err
	}
	form, _ := url.ParseQuery(string(sent)) // only EC2's has an action
	name := strings.TrimSpace(request.Method + " " + pathID.ReplaceAllString(request.URL.Path, "${1}ID") + " " + request.Header.Get("X-Amz-Target") + form.Get("Action"))
	response, err := http.DefaultTransport.RoundTrip(request)
	var received []byte
	if err == nil {
		received, err = reread(&response.Body)
	}
	if err != nil {
		r.note(name+": no reply", nil)
		return nil, err
	}
	r.note(fmt.Sprintf("%s: HTTP %d", name, response.StatusCode), received)
	return response, nil
}

// reread returns a body, and leaves a copy in its place.
func reread(body *io.ReadCloser) ([]byte, error) {
	if *body == nil {
		return nil, nil
	}
	data, err := io.ReadAll(*body)
	_ = (*body).Close() // it has been read
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

func (r *recorder) note(name string, body []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replies[name] == nil {
		r.replies[name] = &replyForm{fields: map[string]bool{}}
	}
	r.replies[name].count++
	r.replies[name].addFields("", body, 2) // deeper names may be a user's own, as of environment variables
}

func (f *replyForm) addFields(prefix string, value json.RawMessage, depth int) {
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		for _, item := range list {
			f.addFields(prefix, item, depth)
		}
	}
	var object map[string]json.RawMessage
	if depth == 0 || json.Unmarshal(value, &object) != nil {
		return
	}
	for name, field := range object {
		f.fields[prefix+name+":"+typeOf(field)] = true
		f.addFields(prefix+name+".", field, depth-1)
	}
}

func typeOf(value json.RawMessage) string {
	if name, ok := map[byte]string{'{': "object", '[': "list", '"': "string", 't': "bool", 'f': "bool", 'n': "null"}[value[0]]; ok {
		return name
	}
	return "number"
}

func (r *recorder) lines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(r.replies)) {
		form := r.replies[name]
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s ×%d %s", name, form.count, strings.Join(slices.Sorted(maps.Keys(form.fields)), " "))))
	}
	return lines
}
