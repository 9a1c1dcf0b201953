package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// pythonProgram returns one from the Python environment of jupyter-lab, which must also have openai.
func pythonProgram(t *testing.T, name string) string {
	jupyter, err := filepath.EvalSymlinks(testkit.Need(t, "jupyter-lab", "jupyterlab and openai into one Python environment"))
	require.NoError(t, err)
	return filepath.Join(filepath.Dir(jupyter), name)
}

// serveModel answers OpenAI's API with the words "Hello there".
func serveModel(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Stream bool }
	_ = json.NewDecoder(r.Body).Decode(&asked)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/responses"):
		_, _ = fmt.Fprint(w, `{"object":"response","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Hello there"}]}]}`)
	case !asked.Stream:
		_, _ = fmt.Fprint(w, `{"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"Hello there"}}]}`)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		for _, word := range []string{"Hello", " there"} {
			_, _ = fmt.Fprintf(w, `data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":%q}}]}`+"\n\n", word)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(time.Millisecond)
		}
		_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

const useOpenAI = `
import os, openai
client = openai.OpenAI(max_retries=0)
ask = dict(model="org/tiny", messages=[{"role": "user", "content": "Hi"}])
print([model.id for model in client.models.list()], client.models.retrieve("org/tiny").owned_by)
print(client.chat.completions.create(**ask).choices[0].message.content)
print([chunk.choices[0].delta.content for chunk in client.chat.completions.create(**ask, stream=True)])
print(client.responses.create(model="org/tiny", input="Hi").output_text)
for action in (lambda: client.models.retrieve("huge"), lambda: client.with_options(api_key="berth_wrong").models.list(),
             lambda: client.responses.create(model="org/tiny", input="Hi")):
    try:
        action()
    except openai.APIStatusError as error:
        print(type(error).__name__, error.code)
`

func TestTheOpenAIClientWakesAModel(t *testing.T) {
	t.Parallel()
	python := pythonProgram(t, "python")
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Submit(siteService(t, r, "tiny", "1").With("model", berthtest.Config{"name": "org/tiny", "prefix": "/openai"}).
		With("replicas", "0..1").With("scaling", berthtest.Config{"metric": "concurrency", "target": 4}).
		With("rate_limits", []berthtest.Config{{"prefix": "/openai/responses", "rps": 0.001}}))
	awaitIdle(r, "tiny")
	client := exec.CommandContext(t.Context(), python, "-c", useOpenAI)
	client.Env = []string{"OPENAI_BASE_URL=" + r.URL + "/proxy/models/main/v1", "OPENAI_API_KEY=" + r.Token}
	assert.Equal(t, `['org/tiny'] admin
Hello there
['Hello', ' there']
Hello there
NotFoundError model_not_found
AuthenticationError invalid_api_key
RateLimitError rate_limit_exceeded
`, r.Output(client))
}

func TestJupyterLabRunsACellOnItsOwnOrigin(t *testing.T) {
	t.Parallel()
	jupyter := pythonProgram(t, "jupyter-lab")
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Write("sum.ipynb", `{"nbformat":4,"nbformat_minor":5,"metadata":{"kernelspec":{"name":"python3","display_name":"Python 3"}},
		"cells":[{"id":"a","cell_type":"code","metadata":{},"execution_count":null,"outputs":[],"source":"print('answer', 6 * 7)"}]}`)
	r.Submit(siteService(t, r, "lab", "1").With("commands", []string{fmt.Sprintf(
		`cd '%[1]s' && HOME='%[1]s' PATH='%[2]s':$PATH exec '%[3]s' --port $BERTH_PORT --no-browser --allow-root --IdentityProvider.token=its-own `+
			`--ServerApp.allow_remote_access=True --expose-app-in-browser --LabApp.news_url= --LabApp.extension_manager=readonly `+
			`--LanguageServerManager.autodetect=False --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate`, r.Dir, filepath.Dir(jupyter), jupyter)}))
	awaitReplicas(r, "lab", 1, 1)

	b := openTab(t)
	b.visit(r.URL + sitePath("lab") + api.OpenPath + "?next=/lab/tree/sum.ipynb%3Ftoken=its-own")
	b.signIn(r.Token)
	b.await(`origin == '` + originOf(r, "lab") + `' &&
		[...jupyterapp.shell.widgets('main')].some(tab => tab.sessionContext?.session?.kernel?.connectionStatus == 'connected')`)
	b.run(`jupyterapp.restored.then(() => { jupyterapp.commands.execute('notebook:run-all-cells'); return '' })`)
	b.await(`document.querySelector('.jp-OutputArea-output')?.textContent.includes('answer 42')`)

	assert.Empty(t, b.run(strings.NewReplacer("BERTH", r.URL, "OTHER", originOf(r, "other")).Replace(useBerth)))
	assert.NotContains(t, r.CLI("user", "list"), "by-page")
}
