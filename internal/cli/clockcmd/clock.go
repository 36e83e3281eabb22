package clockcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod/clock"
	"github.com/synod/synod/internal/cli/clustercmd"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/kv/admin"
)

type clockFlags struct {
	members clustercmd.StatusFlags
	servers []string
}

// NewClock returns the command clock.
func NewClock() *cobra.Command {
	f := &clockFlags{}
	cmd := &cobra.Command{
		Use:   "clock",
		Short: "Measure this machine's clock against members or an NTP server",
		Long: `Measure this machine's clock against members or an NTP server, in ten round trips.
The offset is how far the other clock is ahead. The truth is within the bound of it,
however the delay is shared between the two directions. No clock is set.

A public NTP server is asked every two seconds, so that takes 18 seconds.`,
		Example: `  synod clock --cluster
  synod clock --ntp 127.0.0.1:123 --json`,
		Args: command.Takes(0, 0, "no arguments (name a server with --ntp, or members with --endpoints)"),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().StringSliceVar(&f.servers, "ntp", nil, "NTP servers to measure against, as `HOST[:PORT],...`")
	cmd.Flags().BoolVar(&f.members.Cluster, "cluster", false, "measure against every member that the endpoints know of")
	f.members.Client.Register(cmd)
	return cmd
}

// A clockReport is how one other clock stands to this machine's.
type clockReport struct {
	Source string         `json:"source"`
	Kind   string         `json:"kind"`
	Name   string         `json:"name,omitempty"`
	Offset *time.Duration `json:"offset_ns"`
	Bound  *time.Duration `json:"bound_ns"`
	Trips  int            `json:"trips"`
	Error  string         `json:"error,omitempty"`
}

type clockReports []clockReport

func (f *clockFlags) run(cmd *cobra.Command) error {
	all, err := f.sources(cmd)
	if err != nil {
		return err
	}
	var measuring sync.WaitGroup
	for i := range all {
		measuring.Go(func() { all[i].fill(f.measure(cmd.Context(), &all[i])) })
	}
	measuring.Wait()
	if err := command.Show(cmd, all); err != nil {
		return err
	}
	for _, r := range all {
		if r.Error != "" {
			return errors.New(r.Error)
		}
	}
	return nil
}

// sources lists what to measure. With --ntp, it has members only if they are asked for.
func (f *clockFlags) sources(cmd *cobra.Command) (all clockReports, err error) {
	given := cmd.Flags().Changed
	for _, server := range f.servers {
		all = append(all, clockReport{Source: server, Kind: "ntp"})
	}
	if given("ntp") && len(all) == 0 {
		return nil, command.Usagef("--ntp needs the name of a server; there is no default")
	}
	if given("ntp") && !given("endpoints") && !f.members.Cluster {
		return all, nil
	}
	if err := f.members.Client.Check(); err != nil {
		return nil, err
	}
	endpoints := f.members.Client.Endpoints
	if f.members.Cluster {
		if listed := f.members.AskAll(cmd.Context(), endpoints).MemberEndpoints(&f.members.Client); len(listed) > 0 {
			endpoints = listed
		}
	}
	for _, endpoint := range endpoints {
		all = append(all, clockReport{Source: endpoint, Kind: "member"})
	}
	return all, nil
}

func (f *clockFlags) measure(ctx context.Context, r *clockReport) (e clock.Estimate, err error) {
	if r.Kind == "ntp" {
		return new(clock.Clock).Measure(ctx, clock.NTP(r.Source))
	}
	flags := &f.members.Client
	client, err := flags.Connect(ctx, r.Source)
	if err != nil {
		return e, err
	}
	defer kvclient.HangUp(client)
	ctx, cancel := context.WithTimeout(ctx, flags.CommandTimeout)
	defer cancel()
	if r.Name, err = memberName(ctx, client); err == nil {
		e, err = new(clock.Clock).Measure(ctx, statusProbe(pb.NewMaintenanceClient(client.ActiveConnection())))
	}
	if err != nil {
		return e, fmt.Errorf("cannot measure against %s: %w", r.Source, flags.Explain(err))
	}
	return e, nil
}

func memberName(ctx context.Context, client *clientv3.Client) (string, error) {
	list, err := client.MemberList(ctx, clientv3.WithSerializable()) // which needs no leader
	if err != nil {
		return "", err
	}
	for _, member := range list.Members {
		if member.ID == list.Header.GetMemberId() {
			return member.Name, nil
		}
	}
	return "", nil
}

// statusProbe takes a member's times from the header of a Status reply.
func statusProbe(member pb.MaintenanceClient) clock.Probe {
	return func(ctx context.Context) (trip clock.Trip, err error) {
		var header metadata.MD
		trip.Sent = time.Now()
		_, err = member.Status(ctx, &pb.StatusRequest{}, grpc.Header(&header))
		if trip.Received = time.Now(); err != nil {
			return trip, err
		}
		own, err := admin.ReadStatus(header)
		if err == nil && (own.Received == 0 || own.Sent == 0) {
			err = errors.New("it does not tell its time, so it is no Synod member of this release")
		}
		trip.RemoteReceived, trip.RemoteSent = time.Unix(0, own.Received), time.Unix(0, own.Sent)
		return trip, err
	}
}

func (r *clockReport) fill(e clock.Estimate, err error) {
	if err != nil {
		r.Error = err.Error()
		return
	}
	r.Offset, r.Bound, r.Trips = &e.Offset, &e.Bound, e.Trips
}

func (all clockReports) Text() string {
	rows := [][]string{{"SOURCE", "NAME", "OFFSET", "BOUND", "TRIPS", "THIS MACHINE IS"}}
	for _, r := range all {
		row := []string{command.Printable(r.Source), command.Printable(cmp.Or(r.Name, "-")), "-", "-", "0", "-"}
		if r.Error == "" {
			row = append(row[:2], r.cells()...)
		}
		rows = append(rows, row)
	}
	return command.Aligned(rows)
}

// cells rounds to microseconds, and widens the bound so that it still holds.
func (r clockReport) cells() []string {
	const unit = time.Microsecond
	offset := r.Offset.Round(unit)
	bound := (*r.Bound + (*r.Offset - offset).Abs() + unit - 1).Truncate(unit)
	sign, verdict := "+", "behind"
	if offset < 0 {
		sign, verdict = "-", "ahead"
	}
	if offset.Abs() <= bound {
		verdict = "within the bound"
	}
	return []string{sign + offset.Abs().String(), bound.String(), fmt.Sprint(r.Trips), verdict}
}
