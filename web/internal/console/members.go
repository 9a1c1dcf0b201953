package console

import (
	"strings"

	"github.com/berth-run/berth/internal/api"
)

type membersPage struct {
	*frame
	Members []api.Member
	Roles   []api.Role
	// Users are all of the server's, for a server admin.
	Users []api.User
}

func showMembers(v *visit) (err error) {
	page := membersPage{frame: v.page("Members", "/members"), Roles: []api.Role{api.RoleUser, api.RoleViewer, api.RoleAdmin}}
	if page.Members, err = v.project.Members(v.ctx); err == nil && v.Me.Admin {
		page.Users, err = v.caller.Users(v.ctx)
	}
	if err != nil {
		return err
	}
	return render(v.c, "members", page)
}

func addMember(v *visit) error {
	return v.project.AddMember(v.ctx, strings.TrimSpace(v.Posted.Get("member")), api.Role(v.Posted.Get("role")))
}

func deleteUser(v *visit) error { return v.caller.DeleteUser(v.ctx, v.Posted.Get("user")) }

func setMember(v *visit) error {
	_, err := v.project.SetMember(v.ctx, strings.TrimSpace(v.Posted.Get("member")), api.Role(v.Posted.Get("role")))
	return err
}

func removeMember(v *visit) error { return v.project.RemoveMember(v.ctx, v.Posted.Get("member")) }

// createMember shows the new user's token even if they could not then be added, since it cannot be had again.
func createMember(v *visit) error {
	user, err := v.caller.CreateUser(v.ctx, api.UserRequest{Name: strings.TrimSpace(v.Posted.Get("user"))})
	if err != nil {
		return err
	}
	v.Issued = &issuedToken{Owner: user.Name, Token: user.Token}
	_, err = v.project.SetMember(v.ctx, user.Name, api.Role(v.Posted.Get("role")))
	return err
}

// createProject leads on to the new project's members.
func createProject(v *visit) error {
	project, err := v.caller.CreateProject(v.ctx, strings.TrimSpace(v.Posted.Get("name")))
	if err == nil {
		v.Query.Set("project", project.Name)
	}
	return err
}
