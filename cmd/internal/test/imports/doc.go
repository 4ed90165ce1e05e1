// Package imports tests the importer on an S3 server, and in an archiver on a real API server.
package imports
