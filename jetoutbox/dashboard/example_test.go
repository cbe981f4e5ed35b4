package dashboard_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/dashboard"
	"github.com/jetoutbox/outbox/txctx"
)

func Example() {
	dir, err := os.MkdirTemp("", "dashboard")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sqlitedialect.Open(filepath.Join(dir, "shop.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	outbox, err := jetoutbox.New(context.Background(), txctx.NewManager(db, sqlitedialect.New()), jetoutbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	mux, secret := http.NewServeMux(), rand.Text()

	page, err := dashboard.New(outbox, dashboard.Config{Auth: dashboard.Token(secret)})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/outbox/", page) // open /outbox/?token=SECRET

	for _, address := range []string{"/outbox/", "/outbox/?token=" + secret} {
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, address, nil))
		fmt.Println(http.StatusText(response.Code))
	}
	// Output:
	// Forbidden
	// See Other
}
