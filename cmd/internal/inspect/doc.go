// Package inspect holds, in the packages under it, what plan, explain, status and logs know.
// They print nothing, so that the commands and the page give the same answers.
package inspect
