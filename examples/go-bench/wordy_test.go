package wordy

import (
	"strconv"
	"testing"
)

var result int

func BenchmarkCountWords(b *testing.B) {
	for _, lines := range []int{10, 100} {
		text := Sample(lines)
		b.Run(strconv.Itoa(lines), func(b *testing.B) {
			for i := 0; i < b.N; i++ {
				result = CountWords(text)
			}
		})
	}
}

func BenchmarkTally(b *testing.B) {
	text := Sample(10)
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		result = len(Tally(text))
	}
}
