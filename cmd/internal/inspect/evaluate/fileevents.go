package evaluate

import (
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// newEvent is the same Event, as the newer API serves it.
const newEvent stamp.Kind = "Event." + eventsv1.GroupName

func isEvent(kind stamp.Kind) bool { return kind == kube.Event || kind == newEvent }

func (f *Files) addEvent(text *files.Object, kind stamp.Kind, namespace string) error {
	event, err := decodeEvent(text, kind)
	if err != nil {
		return err
	}
	event.Namespace = namespace
	f.survey.AddEvent(event)
	if f.Keeper != nil {
		f.Keeper.KeepEvent(event)
	}
	return nil
}

func decodeEvent(text *files.Object, kind stamp.Kind) (*corev1.Event, error) {
	if kind == kube.Event {
		event := &corev1.Event{}
		return event, text.Decode("", event)
	}
	var e eventsv1.Event
	if err := text.Decode("", &e); err != nil {
		return nil, err
	}
	event := &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Type: e.Type, Reason: e.Reason, Message: e.Note,
		Source: e.DeprecatedSource, ReportingController: e.ReportingController, Count: e.DeprecatedCount,
		EventTime: e.EventTime, FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
	if e.Series != nil {
		event.Series = &corev1.EventSeries{Count: e.Series.Count, LastObservedTime: e.Series.LastObservedTime}
	}
	return event, nil
}
