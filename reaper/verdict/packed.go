package verdict

import "encoding/binary"

// packed holds a pod's own texts in one string, each after its length. Apart,
// their headers and the allocator's rounding would outweigh them.
type packed string

// part numbers the texts. The most used come first, since a read walks to its own.
type part uint8

const (
	partName part = iota
	partUID
	partOwnerUID
	partOwnerName
	partGroup
	partRunUID
	partRunName
	partVersion
	parts
)

func pack(texts *[parts]string) packed {
	buffer := make([]byte, 0, 512)
	for _, text := range texts {
		buffer = append(binary.AppendUvarint(buffer, uint64(len(text))), text...)
	}
	return packed(buffer)
}

func (p packed) get(wanted part) string {
	for at := part(0); ; at++ {
		length, width := uint64(p[0]), 1
		if length >= 0x80 {
			length, width = binary.Uvarint([]byte(p[:binary.MaxVarintLen64]))
		}
		if p = p[width:]; at == wanted {
			return string(p[:length])
		}
		p = p[length:]
	}
}
