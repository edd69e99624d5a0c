package main

import (
	"fmt"
	"strconv"
)

func tally(rounds int) int {
	counts := map[string]int{}
	for round := 0; round < rounds; round++ {
		counts["word"+strconv.Itoa(round%1000)]++
	}
	return len(counts)
}

func main() {
	fmt.Println(tally(100000))
}
