package wordy

import "strings"

func Sample(lines int) string {
	return strings.Repeat("pack my box with five dozen jugs\n", lines)
}

func isGap(letter byte) bool {
	return letter == ' ' || letter == '\n'
}

func CountWords(text string) int {
	words := 0
	for at := 0; at < len(text); at++ {
		if isGap(text[at]) {
			words++
		}
	}
	return words
}

func Tally(text string) map[string]int {
	counts := map[string]int{}
	for _, word := range strings.Fields(text) {
		counts[word]++
	}
	return counts
}
