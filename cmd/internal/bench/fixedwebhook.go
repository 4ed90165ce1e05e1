package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/harness"
	"podlapse.io/podlapse/cmd/internal/register"
	"podlapse.io/podlapse/reaper/stamp"
)

// fixedPatch has the size and shape of podlapse's.
const fixedPatch = `[{"op":"add","path":"/metadata/labels/podlapse.io~1reap","value":"when-finished"},
{"op":"add","path":"/metadata/annotations/podlapse.io~1cleanup-policy","value":"{\"v\":1,\"namespace\":\"bench\",` +
	`\"strategy\":\"OnPodCompletion\",\"delay\":{\"succeeded\":\"5m\",\"failed\":\"48h\",\"disrupted\":\"1h\"},` +
	`\"from\":{\"failed-delay\":\"CronJob/nightly\",\"succeeded-delay\":\"Namespace/bench\"},\"owner\":{\"kind\":\"Job.batch\",` +
	`\"name\":\"nightly-1\",\"uid\":\"00000000-0000-0000-0000-000000000000\",\"eligible\":true},` +
	`\"group\":\"00000000-0000-0000-0000-000000000000\"}"}]`

// fixedWebhook is the least that a stamping webhook can do.
type fixedWebhook struct{ server *httptest.Server }

func startFixedWebhook() fixedWebhook {
	return fixedWebhook{httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(fixedPatch), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		_ = json.NewEncoder(w).Encode(review) // An unstamped pod would show a failure.
	}))}
}

// register makes one entry, where podlapse has all of its shipped ones.
func (f fixedWebhook) register(ctx context.Context, cluster *harness.Cluster) error {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw})
	err := cluster.Apply(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: register.Name},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    "fixed.example.com",
			ClientConfig:            registrationv1.WebhookClientConfig{URL: &f.server.URL, CABundle: ca},
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{stamp.EnabledLabel: "true"}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	})
	if err != nil {
		return err
	}
	return awaitStamping(ctx, cluster, true)
}
