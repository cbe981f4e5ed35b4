package main

func Example() {
	main()
	// Output:
	// a message locks at 2 errors
	//    "parcel 1" failed: shipping is down
	//    "parcel 1" failed: shipping is down
	// its subscriber locks at 3
	//    "parcel 2" failed: shipping is down
	// other subscribers go on
	//    sent "invoice 1" to billing
	// unlock the subscriber
	//    sent "parcel 2" to shipping
	// unlock the message
	//    sent "parcel 1" to shipping
	// 3 messages are in the archive
}
