// Go's own HTTPS server. The arguments are its address, its chain and its key.
package main

import (
	"crypto/tls"
	"log"
	"net/http"
	"os"
)

func main() {
	server := http.Server{Addr: os.Args[1], TLSConfig: &tls.Config{SessionTicketsDisabled: true}}
	log.Fatal(server.ListenAndServeTLS(os.Args[2], os.Args[3]))
}
