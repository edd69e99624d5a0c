package main

var kept [KEPT]*[4096]byte

func main() {
	for i := 0; i < GARBAGE; i++ {
		kept[i%KEPT] = &[4096]byte{1}
	}
}
