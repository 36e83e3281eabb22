// Package deploy tests Synod as it is put to work: installed from its packages,
// started by the files in deploy/, and as the store of Patroni and of a control
// plane of Kubernetes. Everything runs on loopback.
//
//	go test -count=1 .                                everything
//	go test -count=1 . -run Scenario -subject etcd    against etcd, to test the tests
//
// The tests need Linux with user namespaces, and these programs on PATH:
//
//	kube-apiserver, kube-scheduler, kubeadm    conda-forge: kubernetes-server kubernetes-client
//	kube-controller-manager, kubectl           the same
//	docker-compose                             conda-forge: docker-compose
//	patroni, initdb, pg_ctl, psql              Debian: patroni python3-etcd postgresql
//	systemd-analyze, systemd-sysusers          Debian: systemd
//	curl, dpkg, git, jq, make, mount, openssl, setpriv, unshare
//
// Debian keeps initdb and pg_ctl in /usr/lib/postgresql/VERSION/bin.
package deploy
