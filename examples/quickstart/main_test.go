package main

func Example() {
	main()
	// Output:
	// order committed
	// receipt for 1200 cents sent to a@example.com
}
