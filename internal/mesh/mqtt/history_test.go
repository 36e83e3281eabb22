package mqtt

import "testing"

func TestARetainedMessageIsNewsOnce(t *testing.T) {
	var h history
	for i, m := range []struct {
		topic, payload string
		retained, news bool
	}{
		{"a", "1", true, true}, {"a", "1", true, false}, {"b", "1", true, true},
		{"a", "1", false, true}, {"a", "2", false, true}, {"a", "2", true, false}, {"a", "1", true, true},
	} {
		if h.isNews(m.topic, []byte(m.payload), m.retained) != m.news {
			t.Errorf("message %d: %+v", i, m)
		}
	}
}
