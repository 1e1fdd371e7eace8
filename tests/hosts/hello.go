// Go seeds its hashes from AT_RANDOM, and so the order in which it walks a map.
package main

import "fmt"

func main() {
	numbers := map[string]int{}
	for i := 0; i < 40; i++ {
		numbers[fmt.Sprint("key", i)] = i
	}
	for _, number := range numbers {
		fmt.Print(number, " ")
	}
}
