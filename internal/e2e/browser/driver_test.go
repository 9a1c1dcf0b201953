package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// window is a window of headless Chromium, worked by keyboard. Its test fails on any uncaught
// exception, and on anything that the content security policy blocks.
type window struct {
	t   *testing.T
	ctx context.Context
	url string
}

func startChromium(t *testing.T, r *berthtest.Rig) *window {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testkit.Need(t, "chromium", "chromium")), chromedp.WindowSize(1280, 900),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("force-prefers-reduced-motion", true))
	if os.Getuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	return (&window{t: t, ctx: ctx, url: r.URL}).another()
}

// signedInWindow starts Chromium as the rig's user.
func signedInWindow(t *testing.T, r *berthtest.Rig) *window {
	t.Helper()
	w := startChromium(t, r)
	w.open("/signin")
	w.signIn(r.Token)
	return w
}

// another opens a further window of the same browser.
func (w *window) another() *window {
	ctx, cancel := chromedp.NewContext(w.ctx)
	messages, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	var listeners sync.WaitGroup
	listeners.Go(func() {
		for message, err := range messages {
			// Temporal UI's own scripts are not Berth's to judge, but the policy that they run under is.
			ours := message.IsException() && !strings.Contains(message.URL, "/temporal/")
			if err == nil && (ours || message.Source == "security") {
				w.t.Errorf("the browser reports %s at %s", message.Text, message.URL)
			}
		}
	})
	listeners.Go(func() {
		for _, err := range dialogs {
			if err == nil {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}
		}
	})
	w.t.Cleanup(func() {
		cancel()
		listeners.Wait()
	})
	return &window{t: w.t, ctx: ctx, url: w.url}
}

// in returns the same window, failing a subtest instead.
func (w *window) in(t *testing.T) *window { return &window{t: t, ctx: w.ctx, url: w.url} }

func (w *window) do(steps ...chromedp.Action[chromedp.Void]) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, berthtest.Patience)
	defer cancel()
	require.NoError(w.t, chromedp.Do(ctx, steps...))
}

func devtools[Params, Result any](w *window, command cdp.Command[Params, Result], params Params) {
	w.t.Helper()
	_, err := chromedp.Call(w.ctx, command, params)
	require.NoError(w.t, err)
}

func tryScript[T any](w *window, script string) (T, error) {
	ctx, cancel := context.WithTimeout(w.ctx, berthtest.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func inPage[T any](w *window, script string) T {
	w.t.Helper()
	result, err := tryScript[T](w, script)
	require.NoError(w.t, err, script)
	return result
}

func jsString(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func jsElement(selector string) string { return "document.querySelector(" + jsString(selector) + ")" }

func (w *window) open(path string) {
	w.t.Helper()
	w.do(chromedp.Navigate(w.url + path))
}

// await waits until a script's value is truthy. It may fail meanwhile, as it does between two pages.
func (w *window) await(script string) {
	w.t.Helper()
	err := berthtest.Poll(script, func() bool {
		truthy, _ := tryScript[bool](w, "Boolean("+script+")")
		return truthy
	})
	if err != nil {
		shown, _ := tryScript[string](w, `location.href + "\n" + document.body.innerText.slice(0, 5000)`)
		w.t.Fatalf("%v; the window shows %s", err, shown)
	}
}

// see waits until an element shows the text.
func (w *window) see(selector, text string) {
	w.t.Helper()
	w.await(fmt.Sprintf("%s.innerText.includes(%s)", jsElement(selector), jsString(text)))
}

// holds waits until a control has the value.
func (w *window) holds(selector, value string) {
	w.t.Helper()
	w.await(jsElement(selector) + ".value === " + jsString(value))
}

// lists waits until the elements that match have exactly these texts, in order.
func (w *window) lists(selector string, texts ...string) {
	w.t.Helper()
	w.await(fmt.Sprintf(`[...document.querySelectorAll(%s)].map((e) => e.textContent).join("\n") === %s`, jsString(selector), jsString(strings.Join(texts, "\n"))))
}

func (w *window) focus(selector string) {
	w.t.Helper()
	w.await(fmt.Sprintf("(%[1]s.focus(), document.activeElement === %[1]s)", jsElement(selector)))
}

// fill replaces a control's text.
func (w *window) fill(selector, text string) {
	w.t.Helper()
	w.focus(selector)
	w.await("(document.activeElement.select(), true)")
	devtools(w, input.InsertText, input.InsertTextParams{Text: text})
}

// press works a link or a button.
func (w *window) press(selector string) {
	w.t.Helper()
	w.focus(selector)
	w.do(chromedp.KeyEvent(kb.Enter))
}

// follow presses something that leads to a new page, and waits for that page.
func (w *window) follow(selector string) {
	w.t.Helper()
	w.await("window.leaving = true")
	w.press(selector)
	w.await(`!window.leaving && document.readyState === "complete"`)
}

func (w *window) signIn(token string) {
	w.t.Helper()
	w.fill("#token", token)
	w.follow("#token")
}

const phoneWidth = 360

// fitsAPhone checks the page as it now stands at a phone's width. If BERTH_TEST_PICTURES names a folder,
// it also saves pictures there, at that width and at a desktop's.
func (w *window) fitsAPhone(name string) {
	w.t.Helper()
	for _, width := range []int{phoneWidth, 1280} {
		w.do(chromedp.EmulateViewport(int64(width), 800))
		require.LessOrEqual(w.t, inPage[int](w, "document.documentElement.scrollWidth"), width, name)
		if folder := os.Getenv("BERTH_TEST_PICTURES"); folder != "" {
			picture, err := chromedp.Run(w.ctx, chromedp.FullScreenshot(100))
			require.NoError(w.t, err)
			require.NoError(w.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o600))
		}
	}
}
