package auth

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func exhaust(failures *throttle, remote string) (allowed int) {
	for failures.fail(NetworkOf(remote)) {
		allowed++
	}
	return allowed
}

func TestANetworkEarnsItsTriesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := newThrottle()
		assert.Equal(t, failureBurst, exhaust(failures, "192.0.2.1:1000"))
		assert.Zero(t, exhaust(failures, "[::ffff:192.0.2.1]:2000"), "the same address")
		assert.Equal(t, failureBurst, exhaust(failures, "192.0.2.2:1000"))
		assert.Equal(t, failureBurst, exhaust(failures, "[2001:db8::1]:1000"))
		assert.Zero(t, exhaust(failures, "[2001:db8::2]:1000"), "the same /64")
		time.Sleep(2*failureInterval + time.Millisecond)
		assert.Equal(t, 2, exhaust(failures, "192.0.2.1:1000"))
	})
}

func TestARightGuessDoesNotCountWhileThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, stranger, regular := newThrottle(), "192.0.2.1:1", "192.0.2.2:1"
		assert.True(t, failures.admit(NetworkOf(regular)))
		exhaust(failures, stranger)
		exhaust(failures, regular)
		assert.False(t, failures.admit(NetworkOf(stranger)))
		assert.True(t, failures.admit(NetworkOf(regular)))
		time.Sleep(failureInterval + time.Millisecond)
		assert.True(t, failures.admit(NetworkOf(stranger)))
	})
}

func TestTheThrottleStaysBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, allowed := newThrottle(), 0
		for i := range 2 * maxNetworks {
			if failures.fail(NetworkOf(fmt.Sprintf("[2001:db8:%x::1]:1", i))) {
				allowed++
			}
		}
		assert.Len(t, failures.budgets, maxNetworks)
		assert.Equal(t, maxNetworks+failureBurst, allowed)
		time.Sleep(2 * time.Minute)
		failures.fail(NetworkOf("192.0.2.1:1"))
		assert.Len(t, failures.budgets, 1)
	})
}

func TestLocalPath(t *testing.T) {
	assert.Equal(t, "/runs/a?project=main", LocalPath("/runs/a?project=main"))
	for _, elsewhere := range []string{"", "runs", "https://other.test", "//other.test", `/\other.test`, "/\t/other.test", "/\r\nSet-Cookie: a=b"} {
		assert.Equal(t, "/", LocalPath(elsewhere), elsewhere)
	}
}

func TestStripCredentialsKeepsOtherCookiesAsWritten(t *testing.T) {
	header := http.Header{"Authorization": {"Bearer x"}, "Cookie": {`a={"b": 1};berth_session=x`, "berth_project=main; c=d"}}
	StripCredentials(header)
	assert.Equal(t, http.Header{"Cookie": {`a={"b": 1}; c=d`}}, header)
}
