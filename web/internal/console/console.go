// Package console is Berth's web pages. They are rendered on the server from what package app lets the
// signed-in user see, and a few scripts keep them up to date.
package console

import (
	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/web/internal/auth"
)

type console struct {
	gate *auth.Gate
	// namespace is the Temporal namespace that links to workflows lead to.
	namespace string
	outcomes  outcomes
}

// Mount adds the pages' routes. Errors that they return are for ShowError.
func Mount(e *echo.Echo, gate *auth.Gate, temporalNamespace string) {
	s := &console{gate: gate, namespace: temporalNamespace}
	e.GET("/assets/*", serveAsset)
	e.GET("/signin", s.showSignIn)
	e.POST("/signin", s.signIn)
	e.POST("/signout", s.signOut)
	e.GET("/live", s.inProject(streamChanges))

	e.GET("/", s.inProject(showRuns))
	e.GET("/bulk", s.inProject(showBulk))
	e.POST("/bulk/change", s.inProject(s.act(changeRuns, showBulk)))
	e.GET("/queue", s.inProject(showQueue))
	e.GET("/runs/new", s.inProject(showForm))
	e.POST("/runs/new", s.inProject(submitForm))
	e.POST("/runs/new/check", s.inProject(checkForm))
	e.POST("/runs/new/plan", s.inProject(planForm))
	e.GET("/runs/:run", s.inProject(showRun))
	e.GET("/runs/:run/log", s.inProject(sendLog))
	e.POST("/runs/:run/stop", s.inProject(s.act(stopRun, showRun)))
	e.POST("/runs/:run/retry", s.inProject(s.act(retryRun, showRun)))
	e.POST("/runs/:run/hold", s.inProject(s.act(setHeld(true), showRun)))
	e.POST("/runs/:run/release", s.inProject(s.act(setHeld(false), showRun)))
	e.POST("/runs/:run/rerun", s.inProject(rerun))
	e.POST("/runs/:run/scale", s.inProject(s.act(scaleRun, showRun)))
	e.POST("/runs/:run/restart", s.inProject(s.act(restartRun, showRun)))
	e.POST("/runs/:run/priority", s.inProject(s.act(setPriority, showRun)))

	e.GET("/fleets", s.inProject(showFleets))
	e.POST("/fleets/drain", s.inProject(s.act(drain, showFleets)))
	e.POST("/fleets/undrain", s.inProject(s.act(undrain, showFleets)))
	e.POST("/fleets/accept", s.inProject(s.act(accept, showFleets)))
	e.GET("/volumes", s.inProject(showVolumes))
	e.POST("/volumes/delete", s.inProject(s.act(deleteVolume, showVolumes)))
	e.GET("/timeline", s.inProject(showTimeline))
	e.GET("/offers", s.inProject(showOffers))
	e.GET("/costs", s.inProject(showCosts))
	e.GET("/costs.csv", s.inProject(sendCosts))

	e.GET("/sharing", s.inProject(showSharing))
	e.POST("/sharing/apply", s.inProject(s.act(applyPolicy, showSharing)))
	e.GET("/pools", s.signedIn(showPools))
	e.POST("/pools/apply", s.signedIn(s.act(applyPool, showPools)))
	e.POST("/pools/delete", s.signedIn(s.act(deletePool, showPools)))

	e.GET("/secrets", s.inProject(showSecrets))
	e.POST("/secrets/set", s.inProject(s.act(setSecret, showSecrets)))
	e.POST("/secrets/delete", s.inProject(s.act(deleteSecret, showSecrets)))
	e.POST("/secrets/set-personal", s.inProject(s.act(setPersonalSecret, showSecrets)))
	e.POST("/secrets/delete-personal", s.inProject(s.act(deletePersonalSecret, showSecrets)))
	e.GET("/members", s.inProject(showMembers))
	e.POST("/members/add", s.inProject(s.act(addMember, showMembers)))
	e.POST("/members/set", s.inProject(s.act(setMember, showMembers)))
	e.POST("/members/remove", s.inProject(s.act(removeMember, showMembers)))
	e.POST("/members/create", s.inProject(s.act(createMember, showMembers)))
	e.POST("/members/delete", s.inProject(s.act(deleteUser, showMembers)))
	e.POST("/members/project", s.inProject(s.act(createProject, showMembers)))
	e.GET("/audit", s.inProject(showAudit))
	e.GET("/tokens", s.signedIn(showTokens))
	e.POST("/tokens/create", s.signedIn(s.act(createToken, showTokens)))
	e.POST("/tokens/revoke", s.signedIn(s.act(revokeToken, showTokens)))
}
