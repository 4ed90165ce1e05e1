//go:build ui

package page

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	oidcClient = "kubernetes"
	oidcGroup  = "developers"
	tokenLife  = 5 * time.Second
)

// provider signs in whoever comes, as a member of oidcGroup. Like a real one, it gives only what the scope has asked for.
type provider struct {
	*httptest.Server
	t   *testing.T
	key *rsa.PrivateKey
}

// startProvider writes its certificate to a file.
func startProvider(t *testing.T, caFile string) *provider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p := &provider{t: t, key: key}
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		p.answer(w, map[string]any{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/auth", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
			"id_token_signing_alg_values_supported": []string{"RS256"},
		})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		p.answer(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: "RS256", Use: "sig"}}})
	})
	// The code and the refresh token are simply the scope.
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		reply := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("scope")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+reply.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		p.answer(w, p.tokens(r.FormValue("code")+r.FormValue("refresh_token")))
	})
	p.Server = httptest.NewTLSServer(mux)
	t.Cleanup(p.Close)
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw}), 0o600))
	return p
}

func (p *provider) answer(w http.ResponseWriter, reply any) {
	w.Header().Set("Content-Type", "application/json")
	assert.NoError(p.t, json.NewEncoder(w).Encode(reply))
}

func (p *provider) tokens(scope string) map[string]any {
	claims := map[string]any{
		"iss": p.URL, "aud": oidcClient, "sub": "user", "email": "user@example.com", "email_verified": true,
		"iat": time.Now().Unix(), "exp": time.Now().Add(tokenLife).Unix(),
	}
	if slices.Contains(strings.Fields(scope), "groups") {
		claims["groups"] = []string{oidcGroup}
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: p.key}, nil)
	assert.NoError(p.t, err)
	idToken, err := jwt.Signed(signer).Claims(claims).Serialize()
	assert.NoError(p.t, err)
	tokens := map[string]any{"access_token": "opaque", "token_type": "Bearer", "expires_in": 3600, "id_token": idToken}
	if slices.Contains(strings.Fields(scope), "offline_access") {
		tokens["refresh_token"] = scope
	}
	return tokens
}
