package archive

import (
	"strings"
	"time"
)

const (
	listingName  = "records.jsonl.gz"
	markerLayout = "changed-" + entryTime
)

// Listings is the prefix of a collection's listings, each of which is a copy of one hour's records.
func (f Folder) Listings() string { return string(f) + "listings/" }

// Listing is the key of an hour's listing.
func (f Folder) Listing(hour time.Time) string { return f.Listings() + HourFolder(hour) + listingName }

// Marker is the key of an empty object, which says that an hour got a record late, at about slot.
func (f Folder) Marker(hour, slot time.Time) string {
	return f.Listings() + HourFolder(hour) + slot.UTC().Format(markerLayout)
}

// MarkerSlot is the reverse of Marker. It is zero for another key.
func MarkerSlot(key string) time.Time {
	slot, _ := time.Parse(markerLayout, key[strings.LastIndex(key, "/")+1:])
	return slot
}

// ParseListingKey refuses what is neither a Listing nor a Marker of the collection.
func (f Folder) ParseListingKey(key string) (hour time.Time, isMarker, ok bool) {
	rest := strings.TrimPrefix(key, f.Listings())
	end := strings.LastIndex(rest, "/") + 1
	hour, err := time.Parse(HourLayout, rest[:end])
	isMarker = !MarkerSlot(key).IsZero()
	return hour, isMarker, err == nil && (isMarker || rest[end:] == listingName)
}
