// Package message holds what PBFT signs, sends and journals, and the encodings.
// It has no behaviour, so that the simulator can use it to watch honest members
// and to play dishonest ones.
//
// Decoding checks form and size only. Whether a signature or a certificate
// holds is for the engine to find out.
//
//rules:class pure
package message
