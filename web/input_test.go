package web

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestBadRequestsAreToldWhy(t *testing.T) {
	r := newRig(t)
	for _, bad := range []struct {
		status            int
		line, body, words string
	}{
		{400, "POST P/runs", "type: task\ncomands: [ls]\n", "comands"},
		{400, "POST P/runs", "", "type is missing"},
		{400, "POST P/runs", fleetConfig, "apply it as a fleet"},
		{400, "POST P/runs", task + "env: [HF_TOKEN]\n", "HF_TOKEN has no value"},
		{400, "POST P/runs", task + "files: [notes.txt]\n", "opens no path"},
		{400, "POST P/fleets", task, "submit it as a run"},
		{400, "POST P/fleets", "type: fleet\nname: lab\nssh_config: {user: u, identity_file: key, hosts: [node]}\n", "opens no path"},
		{400, "PUT P/runs/theirs", task + "name: other\n", "cannot rename"},
		{400, "PATCH P/runs/theirs", "", "must give a priority"},
		{400, "PUT P/runs/theirs", task + "files: [data]\n", "files[0]"},
		{400, "PATCH P/runs/theirs", `{"priority":101}`, "from 0 to 100"},
		{400, "PATCH P/runs/theirs", `{"priority":"high"}`, "priority must be a whole number"},
		{400, "PATCH P/runs/theirs", `{"priority":1}{}`, "more after"},
		{400, "POST P/runs/theirs/stop", `{"abrot":true}`, "abrot"},
		{400, "POST P/runs/theirs/stop", `[]`, "JSON object"},
		{400, "POST P/runs/theirs/stop", `abort`, "not JSON"},
		{400, "GET P/runs?limit=1001", "", "from 1 to 1000"},
		{400, "GET P/runs?limit=-1", "", "whole number"},
		{400, "GET P/runs?status=rnning", "", "rnning"},
		{400, "GET P/runs?type=fleet", "", "type of run"},
		{400, "GET P/runs?cursor=x", "", "next_cursor"},
		{400, "GET P/audit?cursor=x", "", "next_cursor"},
		{400, "GET P/runs/theirs/logs?follow=perhaps", "", "true or false"},
		{400, "GET P/runs/theirs/logs?since=yesterday", "", "a time such as"},
		{400, "GET P/cost?by=team", "", "run, user, project, fleet or tag:KEY"},
		{400, "GET P/cost?from=2999-01-01", "", "period is empty"},
		{400, "GET P/cost?format=xls", "", "json or csv"},
		{400, "DELETE P/fleets/lab?instance=", "", "instance's number"},
		{400, "DELETE P/fleets/lab?instances=1", "", "instance=NUMBER"},
		{400, "DELETE P/fleets/lab", `{"instance":1}`, "no body"},
		{400, "POST V/users", `{"name":"Upper Case"}`, "lower-case"},
		{400, "POST V/projects", `{"name":"a/b"}`, "project's name"},
		{400, "POST V/users/admin/tokens", `{"expires_in":-1}`, "expires_in"},
		{400, "PUT P/members/admin", `{"role":"owner"}`, "admin, user or viewer"},
		{400, "PUT P/secrets/a%20b", `{"value":"v"}`, "secret's name"},
		{400, "PUT P/secrets/KEY", `{}`, "empty"},
		{400, "PUT P/secrets/KEY", `{"value":"a\u0000b"}`, "NUL"},
		{400, "PUT P/secrets/KEY", "{\"value\":\"\xff\"}", "UTF-8"},
		{400, "PUT P/secrets/KEY", `{"value":"` + strings.Repeat("é", 5001) + `"}`, "5001 characters"},
		{404, "PUT P/members/nobody", `{"role":"user"}`, `no user "nobody"`},
		{404, "GET P/runs/missing", "", "missing"},
		{404, "GET V/projects/missing/runs", "", "no project"},
		{404, "GET V/nothing", "", "openapi.json"},
		{409, "POST V/users", `{"name":"admin"}`, "already exists"},
		{409, "POST V/projects", `{"name":"main"}`, "already exists"},
		{409, "DELETE V/projects/main", "", "kept for their costs"},
		{413, "POST P/runs", task + "#" + strings.Repeat("x", spec.MaxSize), "1 MiB"},
		{413, "POST V/users", strings.Repeat(" ", 65<<10), "64 KiB"},
	} {
		r.admin.refused(bad.status, bad.line, bad.body, bad.words)
		assert.Empty(t, r.control.take(), bad.line)
	}
}

func TestAnInvalidConfigurationHasLinesAndColumns(t *testing.T) {
	problem := newRig(t).admin.refused(400, "POST P/runs", "type: task\ncommands: [ls]\npriorty: 3\n", "priority")
	require.Len(t, problem.Errors, 1)
	assert.Equal(t, [2]int{3, 1}, [2]int{problem.Errors[0].Line, problem.Errors[0].Column})
}

func TestABodyOfUndeclaredLengthIsBoundedToo(t *testing.T) {
	r := newRig(t)
	for line, size := range map[string]int{"POST P/runs": spec.MaxSize + 1, "PUT P/uploads/" + strings.Repeat("a", 64): uploadLimit + 1} {
		chunked := io.MultiReader(strings.NewReader(strings.Repeat("#", size)))
		assert.Equal(t, 413, r.admin.open(r.admin.request(line, chunked)).StatusCode, line)
	}
}

func TestOnlyRefusalsAreShownToTheCaller(t *testing.T) {
	r := newRig(t)
	r.control.failWith(refusal.New(refusal.TooMany, "the queue is full"))
	r.admin.refused(429, "POST P/runs", task, "the queue is full")
	r.nobody().refused(503, "GET /healthz", "", "the queue is full")

	r.control.failWith(errors.New("dial db.internal as user berth"))
	assert.NotContains(t, r.admin.refused(500, "POST P/runs/theirs/stop", "", "reference").Detail, "db.internal")
	assert.NotContains(t, r.nobody().refused(503, "GET /healthz", "", "log").Detail, "db.internal")
	assert.NotContains(t, r.admin.must(200, "GET P/audit", "").text, "run.stop", "what failed is not recorded as done")
}

func TestOddTextIsNeverAServerError(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		r := newRigOn(t, database)
		for _, text := range []string{"\x00", "a\xffb", "it's", `%_\`, "<b>x</b>", "a\r\nb", "99999999999999999999", strings.Repeat("é", 3000)} {
			for _, line := range []string{
				"GET V/projects/@/runs", "GET P/runs/@", "GET P/runs/@/logs", "GET P/runs?name=@", "GET P/runs?user=@", "GET P/runs?status=@",
				"GET P/runs?cursor=@", "GET P/events?run=@", "GET P/events?fleet=@", "GET P/events?after=@", "GET P/fleets/@", "DELETE P/fleets/@",
				"GET P/timeline?fleet=@", "GET P/cost?from=@", "GET P/secrets/@", "DELETE P/secrets/@", "HEAD P/uploads/@", "DELETE P/members/@",
				"GET P/audit?user=@", "DELETE V/users/@", "GET V/users/@/tokens", "DELETE V/users/admin/tokens/@", "GET /signin?code=@",
			} {
				got := r.admin.send(strings.Replace(line, "@", url.PathEscape(text), 1), "")
				assert.Less(t, got.StatusCode, 500, "%s with %.20q", line, text)
			}
		}
	})
}

func TestSecretsAndEnvValuesAreInNoReply(t *testing.T) {
	r := newRig(t)
	const value = "s3cret-value"
	replies := r.admin.must(200, "PUT P/secrets/HF_TOKEN", `{"value":"`+value+`"}`).text +
		r.admin.must(201, "POST P/runs", task+"name: leaky\nenv: [KEY="+value+"]\n").text
	for _, line := range []string{"GET P/secrets", "GET P/secrets/HF_TOKEN", "GET P/runs", "GET P/runs/leaky", "GET P/events", "GET V/audit", "GET /secrets", "GET /runs/leaky"} {
		replies += r.admin.must(200, line, "").text
	}
	assert.Contains(t, replies, "HF_TOKEN")
	assert.NotContains(t, replies, value)
	stored, err := r.store.Secrets(t.Context(), "main")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"HF_TOKEN": value}, stored)
}

func TestUploads(t *testing.T) {
	r := newRig(t)
	noise := make([]byte, uploadLimit)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	data, hash := archive(t, "content", noise[:uploadLimit-4096])

	r.admin.must(404, "HEAD P/uploads/"+hash, "")
	r.admin.refused(400, "PUT P/uploads/"+hash, data[:len(data)-1], "SHA-256")
	r.admin.must(404, "HEAD P/uploads/"+hash, "")
	for range 2 {
		assert.Equal(t, api.Upload{SHA256: hash, Size: int64(len(data))}, decoded[api.Upload](r.admin.must(201, "PUT P/uploads/"+hash, data)))
	}
	r.admin.must(200, "HEAD P/uploads/"+hash, "")

	data, hash = archive(t, "content/../../outside", nil)
	r.admin.refused(400, "PUT P/uploads/"+hash, data, "outside")
	r.admin.must(404, "HEAD P/uploads/"+hash, "")

	// A client that asks first is refused without sending a byte.
	request := r.admin.with("Expect", "100-continue").request("PUT P/uploads/"+hash, strings.NewReader(string(noise)+"x"))
	assert.Equal(t, 413, r.admin.open(request).StatusCode)
}

func TestTheLargestBodyIsRead(t *testing.T) {
	const largest, body = 64 << 10, `{"name":"padded"}`
	r := newRig(t)
	r.admin.refused(413, "POST V/users", body+strings.Repeat(" ", largest+1-len(body)), "64 KiB")
	r.admin.must(201, "POST V/users", body+strings.Repeat(" ", largest-len(body)))
}
