// Package configfile reads an outbox's settings and channels from YAML.
//
//	max_attempts: 10
//	channel_defaults:
//	  batch_size: 500
//	channels:
//	  orders:
//	    sink:
//	      type: kafka
//	      brokers: ${KAFKA_BROKERS:localhost:9092}
//	      topic: orders
//
// [Load] reads and checks a file. [File.Build] adds what a file cannot hold,
// such as the code behind each type of sink, so a program links only the sinks
// that it names. [Setup.Open] makes the outbox and its channels.
//
// Variables are replaced in values after parsing, so their content cannot
// change the file's structure. Errors name the line and the key, and never
// quote a URL, a password or any other value that could be a secret.
package configfile
