package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// drawnBy has the page's terminal draw the writes, and returns what a script makes of the element "screen".
func drawnBy[T any](w *window, writes, result string) T {
	w.t.Helper()
	return inPage[T](w, fmt.Sprintf(`(async () => {
		const { Terminal } = await import(new URL("terminal.js", document.querySelector("script[type=module]").src));
		const screen = document.createElement("div");
		const terminal = new Terminal(screen);
		for (const text of %s) (await terminal.write(text))();
		return %s;
	})()`, writes, result))
}

func TestBrowserLogs(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(1, 1)
	browser := signedInWindow(t, r)

	t.Run("output is drawn as a terminal would, however it is cut up", func(t *testing.T) {
		w := browser.in(t)
		for output, want := range map[string][]string{
			"a\r\n\nb":                                    {"a", "", "b"},
			"downloading\rdone":                           {"doneloading"},
			"downloading\rdone\x1b[K\n":                   {"done"},
			"old\x1b[2K\x1b[1Gnew":                        {"new"},
			"outer 1\ninner 1\x1b[A\router 2\n\r":         {"outer 2", "inner 1"},
			"ab\b\bc\x1b[2Cd":                             {"cb d"},
			"\x1b]0;title\a\x1b[?25l\x1b(Bx\x00\a":        {"x"},
			"kept\n\x1b[2J\x1b[Hnext":                     {"kept", "next"},
			"a\x1b[99999999A\x1b[99999999Db":              {"b"},
			"a\x1b[2147483647b\x1b[2147483647Lb":          {"ab"},
			"a\x1b]never ended\nnext":                     {"a", "next"},
			"kept\n\x1bc\x1b[?1049h\x1b[3Jnext":           {"kept", "next"},
			"kept\nlayer 1\nlayer 2\n\x1b[2A\x1b[Jpulled": {"kept", "pulled"},
			"step \x1b71 of 9\x1b82":                      {"step 2 of 9"},
			"日本語 é":                                       {"日本語 é"},
			strings.Repeat("x", 900) + "\nend":            {strings.Repeat("x", 900), "end"},
			"<img src=x> &amp;":                           {"<img src=x> &amp;"},
		} {
			const lines = "[...screen.children].map((line) => line.textContent)"
			require.Equal(t, want, drawnBy[[]string](w, "["+jsString(output)+"]", lines), "%q at once", output)
			require.Equal(t, want, drawnBy[[]string](w, jsString(output), lines), "%q a character at a time", output)
		}
		styled := jsString("\x1b[1;31ma\x1b[22;38;5;196mb\x1b[0;48;2;1;2;3mc\x1b[md")
		require.Equal(t, []string{"bold color: rgb(244, 127, 122);", " color: rgb(255, 0, 0);", " background-color: rgb(1, 2, 3);"},
			drawnBy[[]string](w, styled, `[...screen.querySelectorAll("span")].map((s) => s.className + " " + s.style.cssText)`))
	})

	t.Run("text can be read on any background", func(t *testing.T) {
		styled := jsString("\x1b[47ma\x1b[97;107mb\x1b[30;43mc\x1b[0;38;5;16md\x1b[0;7me")
		require.Equal(t, []string{"rgb(0, 0, 0)", "rgb(0, 0, 0)", "rgb(0, 0, 0)", "rgb(255, 255, 255)", "rgb(16, 20, 26)"},
			drawnBy[[]string](browser.in(t), styled, `[...screen.querySelectorAll("span")].map((s) => s.style.color)`))
	})

	t.Run("memory is bounded", func(t *testing.T) {
		w := browser.in(t)
		require.Equal(t, 5000, drawnBy[int](w, `Array(20).fill("line\n".repeat(1000))`, "screen.children.length"))
		require.Equal(t, []string{"2000", "6999"}, drawnBy[[]string](w, `Array.from({ length: 70 }, (_, i) => Array.from({ length: 100 }, (_, j) => 100 * i + j + "\n").join(""))`,
			"[screen.firstChild.textContent, screen.lastChild.textContent]"))
		require.Less(t, drawnBy[int](w, `Array(5).fill("x".repeat(1e6))`, "screen.textContent.length"), 2_100_000)
		require.Less(t, drawnBy[int](w, `Array(5).fill("\x1b[31mx\x1b[32my".repeat(4e4))`, `screen.querySelectorAll("span").length`), 60_000)
	})

	t.Run("a long log opens at its end and downloads whole", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("long", "seq 400000").Queued())
		r.Reach("long", api.RunDone)
		w.open("/runs/long")
		w.lists(".log-screen div:last-child", "400000")
		w.lists(".log-screen div:first-child", "395001")
		w.await(jsElement(".log-cut") + ".checkVisibility()")
		download := r.Send(http.MethodGet, inPage[string](w, jsElement("[data-log]")+`.getAttribute("href")`), nil)
		require.True(t, r.Logs("long") == string(download.Body), "the download differs from the API's log")
	})

	t.Run("new output does not move a reader who has scrolled up", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("scrolled", `seq 3; printf '\033[47m on white \033[30;43m on yellow \033[0;1;31m red \033[m\n'; seq 5 100`, r.Gate("more"), "seq 101 200").Queued())
		w.open("/runs/scrolled")
		w.lists(".log-screen div:last-child", "100")
		w.await(jsElement(".log-screen") + ".scrollTop = 50")
		r.Release("more")
		w.lists(".log-screen div:last-child", "200")
		w.see("#run-status", "done")
		require.Equal(t, 50, inPage[int](w, jsElement(".log-screen")+".scrollTop"))
		w.fitsAPhone("log")
		w.press(".log-jump")
		w.await(jsElement(".log-jump") + ".hidden")
	})

	t.Run("each rank and attempt has its own", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("gang", `echo "rank $BERTH_NODE_RANK, attempt $BERTH_ATTEMPT"`, r.Gate("fail"), `[ "$BERTH_ATTEMPT" = 2 ]`).
			With("nodes", 2).With("retry", true))
		w.open("/runs/gang")
		w.lists(".log-screen div", "rank 0, attempt 1")
		w.press("#choose-Rank a:last-child")
		w.lists(".log-screen div", "rank 1, attempt 1")
		r.Release("fail")
		w.lists(".log-screen div", "rank 1, attempt 2")
		w.press("#choose-Attempt a:first-child")
		w.see(".log-screen", "rank 1, attempt 1")
	})
}
