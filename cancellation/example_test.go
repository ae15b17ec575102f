package cancellation_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/cancellation"
)

// Callbacks have run, parents first, by the time that Cancel returns.
func ExampleToken() {
	job := cancellation.New(context.Background())
	download := cancellation.New(job)

	_, _ = cancellation.Register(download, func(cause error) { fmt.Println("download:", cause) })
	_, _ = cancellation.Register(job, func(cause error) { fmt.Println("job:", cause) })

	job.Cancel(errors.New("disk full"))
	fmt.Println(download.Err(), "/", context.Cause(download))
	// Output:
	// job: disk full
	// download: disk full
	// context canceled / disk full
}

// Work that must end with its request or with the server has both as parents.
func ExampleNew() {
	server := cancellation.New(context.Background())
	request, cancel := context.WithCancel(context.Background())
	defer cancel()

	work := cancellation.New(request, server)
	defer work.Cancel(nil) // unlinks it from both

	server.Cancel(errors.New("shutting down"))
	fmt.Println("work:", context.Cause(work))
	fmt.Println("request:", request.Err())
	// Output:
	// work: shutting down
	// request: <nil>
}

// Once Deregister has returned, the callback is not running and never will,
// so whatever it uses can be freed.
func ExampleRegister() {
	query := func(ctx context.Context) error {
		defer fmt.Println("connection returned to its pool")
		interrupt, err := cancellation.Register(ctx, func(error) { fmt.Println("query interrupted") })
		if err != nil {
			return err
		}
		defer interrupt.Deregister()
		fmt.Println("query ran")
		return nil
	}

	token := cancellation.New(context.Background())
	fmt.Println(query(token))
	token.Cancel(errors.New("client left"))
	fmt.Println(query(token))
	// Output:
	// query ran
	// connection returned to its pool
	// <nil>
	// connection returned to its pool
	// client left
}

func ExampleSummarize() {
	reader := cancellation.Derived(errors.New("reader: pipe closed"))
	writer := errors.New("writer: disk full")

	fmt.Println(cancellation.Summarize(reader, nil, writer, writer))
	fmt.Println(cancellation.IsDerived(cancellation.Summarize(reader, nil)))
	// Output:
	// writer: disk full
	// true
}
