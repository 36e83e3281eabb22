// Etcdsuites runs one of etcd's own test suites on a link named etcd to Synod's binary.
//
//	go run ./etcdsuites common                      what .ci/run runs
//	go run ./etcdsuites e2e                         what make soak runs
//	go run ./etcdsuites -run Member -logs DIR e2e   some tests, keeping the output of each
//	go run ./etcdsuites -subject etcd -run X e2e    whether a test fails on etcd too
//
// The suite, etcdctl and etcdutl are built from the module cache, at the version in
// go.mod, and nothing stands between the suite and the binary. E2E_TEST_MINIMAL is
// set, as in etcd's own checks of a pull request.
//
// The suites use fixed ports, and a test that panics or hangs ends its process. So
// each top-level test has a process of its own, in new namespaces for the network and
// for processes, and several run at once. That needs Linux with user namespaces,
// unshare(1) and ip(8). Some tests of e2e also need curl.
//
// failures.txt gives the reason for each test that Synod does not pass. A run fails if
// any other test does, if the list names a test that the suite lacks, or if too small
// a share passes of the tests that do not skip themselves. The tests have deadlines of
// a few seconds, which a busy machine can miss, so one that fails and is not listed is
// run once more, alone, and the output says so. A listed test that passes is pointed out.
// Listed tests have a shorter time limit, since many wait for a line that never comes.
package main
