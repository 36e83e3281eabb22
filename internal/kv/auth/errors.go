package auth

import "fmt"

// An Error is a refusal. Every error of this package's is one, other than that of bad bytes.
type Error byte

// The refusals of a caller. The numbers of all errors are part of the store's results.
const (
	// ErrAnonymous refuses a caller who has shown no identity.
	ErrAnonymous Error = iota + 1
	// ErrInvalidToken refuses one whose identity does not hold, or no longer.
	ErrInvalidToken
	ErrDenied
	// ErrUnproven refuses a write by one who cannot convince other PBFT nodes.
	ErrUnproven

	// The refusals of a login.
	ErrNotEnabled
	ErrWrongPassword
	ErrNoPassword
	ErrNoVerifier

	// The refusals of a change.
	ErrNoRootUser
	ErrNoRootRole
	ErrRootNeeded
	ErrEmptyUserName
	ErrUserExists
	ErrNoUser
	ErrEmptyRoleName
	ErrRoleExists
	ErrNoRole
	ErrRoleNotGranted
	ErrBadPermission
	ErrPermissionNotGranted
	ErrLongName
	ErrTooManyRoles
	ErrTooManyPermissions
	ErrTooLarge

	// ErrLimit is above every error.
	ErrLimit
)

var errorText = [ErrLimit]string{
	ErrAnonymous:    "authentication is on, and the call names no user",
	ErrInvalidToken: "the token is unknown or has expired, or its user's password has changed",
	ErrDenied:       "the user lacks the permission",
	ErrUnproven: "under PBFT a certificate's name or a JWT from elsewhere allows only reads, as it proves nothing to the other nodes; " +
		"log in with a password to write",
	ErrNotEnabled:    "authentication is off",
	ErrWrongPassword: "the user name or the password is wrong",
	ErrNoPassword:    "the user has no password",
	ErrNoVerifier: "this user's password was stored as a hash alone, with which PBFT cannot prove a login to the other nodes; " +
		"have root set the password again, or for root itself run synod snapshot import or restore again with --root-password-file",
	ErrNoRootUser:           "there is no user root",
	ErrNoRootRole:           "the user root lacks the role root",
	ErrRootNeeded:           "the user root and its role root must stay while authentication is on",
	ErrEmptyUserName:        "the user name is empty",
	ErrUserExists:           "the user exists already",
	ErrNoUser:               "the user does not exist",
	ErrEmptyRoleName:        "the role name is empty",
	ErrRoleExists:           "the role exists already",
	ErrNoRole:               "the role does not exist",
	ErrRoleNotGranted:       "the user does not have the role",
	ErrBadPermission:        "the permission has no key, an empty range or an unknown type",
	ErrPermissionNotGranted: "the role does not have the permission",
	ErrLongName:             fmt.Sprintf("the name of a user or a role may have at most %d bytes", MaxNameBytes),
	ErrTooManyRoles:         fmt.Sprintf("a user may have at most %d roles; merge some", MaxUserRoles),
	ErrTooManyPermissions:   fmt.Sprintf("a role may have at most %d permissions; grant prefixes, or use a second role", MaxRolePermissions),
	ErrTooLarge:             fmt.Sprintf("users, roles and permissions may take at most %d MiB; delete some", MaxBytes>>20),
}

func (e Error) Error() string { return errorText[e] }

// RefusesCaller reports whether e is about who asked, and not about what was asked.
func (e Error) RefusesCaller() bool { return e <= ErrUnproven }
